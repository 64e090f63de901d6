//! The flags that every computing command shares.

use std::str::FromStr;

use radonite::pipeline::Ranks;
use radonite::{Device, DeviceBuilder, Precision};

use crate::{Result, console, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceFlags {
    /// auto, cpu, cuda, cuda:N, or a list such as cuda:0,1. `auto` takes a GPU if one can be used; `cuda` never falls back.
    #[arg(long, default_value = "auto")]
    device: Choices,
    /// How many CPU threads to use [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// The most to use of each GPU's memory, such as 2GiB [default: what is free]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    gpu_memory: Option<usize>,
    /// `fast` is within 1e-3 of double precision, `exact` within 5e-5.
    #[arg(long, default_value = "fast", value_parser = values::one_of(Precision::ALL, Precision::name))]
    pub precision: Option<Precision>,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Auto,
    Cpu,
    AnyCuda,
    Cuda(usize),
}

#[derive(Clone)]
struct Choices(Vec<Choice>);

impl FromStr for Choices {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (mut choices, is_alone) = (Vec::new(), !text.contains(','));
        for name in text.split(',') {
            let follows_cuda = matches!(choices.last(), Some(Choice::Cuda(_)));
            choices.push(match (name, name.strip_prefix("cuda:").or(follows_cuda.then_some(name)).map(str::parse)) {
                ("auto", _) if is_alone => Choice::Auto,
                ("cuda", _) if is_alone => Choice::AnyCuda,
                ("cpu", _) => Choice::Cpu,
                (_, Some(Ok(ordinal))) => Choice::Cuda(ordinal),
                _ => return Err("the devices are auto, cpu, cuda, cuda:N, and lists such as cuda:0,1"),
            });
        }
        Ok(Self(choices))
    }
}

impl DeviceFlags {
    pub fn precision(&self) -> Precision {
        self.precision.unwrap_or_default()
    }

    /// Opens the device of a command that uses one, and says which it is.
    pub fn open(&self) -> Result<Device> {
        if self.device.0.len() > 1 {
            return Err("this command uses one device; only reconstruct and project take several".into());
        }
        Ok(self.open_all(Ranks::default())?.remove(0))
    }

    /// Opens this process's devices and says which they are. The ranks on a machine take one each, in turn.
    pub fn open_all(&self, ranks: Ranks) -> Result<Vec<Device>> {
        let (local_rank, local_ranks) = (ranks.local_rank(), ranks.local_count());
        let mut offered = self.device.0.clone();
        if local_ranks > 1 && matches!(offered[..], [Choice::Auto | Choice::AnyCuda]) {
            let gpus = (0..local_ranks).take_while(|&ordinal| Device::builder().threads(1).cuda(ordinal).is_ok());
            offered =
                Some(gpus.map(Choice::Cuda).collect::<Vec<_>>()).filter(|gpus| !gpus.is_empty()).unwrap_or(offered);
        }
        let workers: Vec<_> =
            if local_ranks > 1 { offered.into_iter().cycle().take(local_ranks).collect() } else { offered };
        let own = if local_ranks > 1 { &workers[local_rank..=local_rank] } else { &workers[..] };
        let open = |&choice: &Choice| {
            let device = self.open_one(choice, workers.iter().filter(|&&other| other == choice).count())?;
            let why = device.why_no_gpu().map(|reason| format!(", not a GPU: {reason}")).unwrap_or_default();
            let whose = if ranks.count() > 1 { format!(" of rank {}", ranks.rank()) } else { String::new() };
            console::note(format_args!("device{whose}: {device}{why}"));
            Ok(device)
        };
        let devices: Vec<_> = own.iter().map(open).collect::<Result<_>>()?;
        if self.gpu_memory.is_some() && !devices.iter().any(Device::is_gpu) {
            return Err("--gpu-memory has no use without a GPU".into());
        }
        Ok(devices)
    }

    /// `sharers` is how many workers use the device, and so divide its cores or its memory.
    fn open_one(&self, choice: Choice, sharers: usize) -> Result<Device> {
        let open = |builder: DeviceBuilder| match choice {
            Choice::Auto => builder.auto(),
            Choice::Cpu => builder.cpu(),
            Choice::AnyCuda => builder.cuda(0),
            Choice::Cuda(ordinal) => builder.cuda(ordinal),
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let builder = if sharers > 1 && self.threads.is_none() {
            self.builder().threads(cores.div_ceil(sharers))
        } else {
            self.builder()
        };
        let whole = open(builder.clone())?;
        if !whole.is_gpu() || (sharers == 1 && self.gpu_memory.is_none()) {
            return Ok(whole);
        }
        Ok(open(builder.memory_budget(whole.available_memory().min(self.gpu_memory.unwrap_or(usize::MAX)) / sharers))?)
    }

    pub fn builder(&self) -> DeviceBuilder {
        self.threads.map_or_else(Device::builder, |count| Device::builder().threads(count))
    }
}
