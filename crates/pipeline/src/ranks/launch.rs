//! What the environment says of the program that started this process.

/// What started several processes at once.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Launcher {
    /// MPI's own, whose processes are meant as ranks.
    Mpirun,
    /// Slurm's, with a way for MPI to join its tasks. They may as well be meant to run alone.
    Srun,
}

impl Launcher {
    pub(super) fn of_this_process() -> Option<Self> {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self::of(&std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect::<Vec<_>>())
    }

    fn of(variables: &[(String, String)]) -> Option<Self> {
        let count = |name: &str| variables.iter().find(|(other, _)| other == name)?.1.parse::<usize>().ok();
        let tasks = count("SLURM_STEP_NUM_TASKS");
        // Slurm sets PMI_SIZE too. Only MPICH's launcher counts a machine's ranks.
        let is_mpich = count("PMI_SIZE") > Some(1) && (tasks.is_none() || count("MPI_LOCALNRANKS").is_some());
        if is_mpich || count("OMPI_COMM_WORLD_SIZE") > Some(1) {
            return Some(Self::Mpirun);
        }
        let offers_mpi = variables.iter().any(|(name, _)| name.starts_with("PMI_") || name.starts_with("PMIX_"));
        (tasks > Some(1) && offers_mpi).then_some(Self::Srun)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_launcher_that_offers_mpi_makes_ranks() {
        for (line, launcher) in [
            ("", None),
            ("PMI_SIZE=1", None),
            ("SLURM_STEP_NUM_TASKS=8", None),
            ("SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", None),
            ("PMI_SIZE=2", Some(Launcher::Mpirun)),
            ("OMPI_COMM_WORLD_SIZE=4 SLURM_STEP_NUM_TASKS=2", Some(Launcher::Mpirun)),
            ("PMI_SIZE=4 MPI_LOCALNRANKS=2 SLURM_STEP_NUM_TASKS=2", Some(Launcher::Mpirun)),
            ("PMI_SIZE=8 SLURM_STEP_NUM_TASKS=8", Some(Launcher::Srun)),
            ("PMIX_RANK=3 SLURM_STEP_NUM_TASKS=8", Some(Launcher::Srun)),
        ] {
            let pairs = line.split_whitespace().filter_map(|pair| pair.split_once('='));
            let variables: Vec<_> = pairs.map(|(name, value)| (name.into(), value.into())).collect();
            assert_eq!(Launcher::of(&variables), launcher, "{line}");
        }
    }
}
