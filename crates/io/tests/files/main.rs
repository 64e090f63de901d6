//! Reading and writing, through the public interface, on files that the tests make.

mod angle_lists;
mod data_exchange;
mod folder;
mod formats;
mod frames;
mod laboratory;
mod matrices;
mod nexus;
mod output;
mod parsers;
mod pyhst;
mod real_scans;
mod scan_data;
mod scan_geometry;
mod slabs;
mod tilt_series;
mod virtual_datasets;
mod zeiss;
