//! Forward projection in three models, each with its exact transpose, and a voxel-driven approximation of that.
//!
//! `cpu`, `cuda` and `reference` are those of Joseph's model.

mod cpu;
mod cuda;
mod facets;
mod gather;
mod joseph;
mod model;
mod outline;
mod path;
mod planes;
mod projector;
mod rays;
mod settings;
mod stack;
mod sweep;
mod turns;
mod voxel_driven;

#[doc(hidden)]
pub mod reference;

pub use model::ProjectorModel;
pub use projector::{MAX_SUPERSAMPLING, Projector, ProjectorBuilder};

#[doc(hidden)]
pub use {outline::ProjectorOutline, planes::reference::Matrix as PlanesMatrix};
