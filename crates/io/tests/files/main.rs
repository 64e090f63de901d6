//! Reading and writing, through the public interface, on files that the tests make.

mod angle_lists;
mod data_exchange;
mod folder;
mod formats;
mod output;
mod real_scans;
mod scan_data;
mod scan_geometry;
