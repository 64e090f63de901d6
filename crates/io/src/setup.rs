use radonite_geometry::{CircularScan, GeometryError, Grid, MAX_SIDE, Scan};

/// How an input gives its rays.
#[derive(Debug)]
pub(crate) enum Trajectory {
    /// The centre stands apart because a caller may replace it.
    Circular {
        circle: CircularScan,
        center: Option<f64>,
    },
    Vectors(Scan),
}

impl Trajectory {
    pub(crate) fn scan(&self) -> Result<Scan, GeometryError> {
        match self {
            Self::Circular { circle, center: Some(column) } => circle.clone().center(*column).build(),
            Self::Circular { circle, center: None } => circle.build(),
            Self::Vectors(scan) => Ok(scan.clone()),
        }
    }
}

/// What an input says about the volume.
#[derive(Debug, Default)]
pub(crate) struct VolumeChoice {
    pub(crate) shape: Option<[usize; 3]>,
    pub(crate) voxel_size: Option<[f64; 3]>,
}

impl VolumeChoice {
    pub(crate) fn grid(&self, scan: &Scan) -> Result<Grid, GeometryError> {
        let default = scan.default_grid();
        let voxel_size = Grid::new([1; 3], self.voxel_size.unwrap_or(default.voxel_size()))?.voxel_size();
        let voxels_to_cover = |axis: usize| match default.shape()[axis] {
            // A single row measures a plane, which thinner voxels cannot split.
            1 if axis == 0 => 1,
            count => (count as f64 * default.voxel_size()[axis] / voxel_size[axis]).round().max(1.0) as usize,
        };
        let covering = [0, 1, 2].map(voxels_to_cover);
        if self.shape.is_none() && covering.iter().any(|&side| side > MAX_SIDE) {
            let problem = format!("needs {covering:?} voxels to cover the scan, past the limit of {MAX_SIDE} a side");
            return Err(GeometryError::new("voxel_size", problem));
        }
        Grid::new(self.shape.unwrap_or(covering), voxel_size)
    }
}
