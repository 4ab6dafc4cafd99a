//! A private RabbitMQ and a private Slurm, on loopback. A missing one fails the tests.

use std::fs;
use std::net::TcpListener;
use std::os::unix::{fs::PermissionsExt, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use crate::lab::{Lab, eventually, repository};

pub const PASSWORD: &str = "s3cret-of-the-broker";

/// Below the range that outgoing connections use, so that a port stays free until its server binds it.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let base = 10_000 + (std::process::id() % 100) as u16 * 200;
    std::iter::repeat_with(|| base + NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

/// A shell script whose process group is killed when this is dropped, or when the tests die.
pub struct Daemon(Child);

impl Daemon {
    pub fn start(script: &str, folder: &Path, environment: &[(&str, String)]) -> Self {
        let mut command = Command::new("sh");
        command.args([
            "-c",
            &format!(
                "PATH=$PATH:/usr/sbin; {{ {script}; }} >>log 2>&1 </dev/null & read _; kill -9 0"
            ),
        ]);
        Self(
            command
                .current_dir(folder)
                .envs(environment.to_vec())
                .stdin(Stdio::piped())
                .process_group(0)
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.0.wait();
    }
}

/// A folder that is removed when the tests end, although statics are never dropped.
fn scratch(name: &str) -> PathBuf {
    let folder = std::env::temp_dir().join(format!("labloop-test-{name}-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    let mut sweeper = Command::new("sh");
    sweeper
        .args(["-c", "read _; sleep 1; rm -rf \"$0\""])
        .arg(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    std::mem::forget(sweeper.process_group(0).spawn());
    folder
}

pub struct Broker {
    /// Where its `rabbitmq-server` and `rabbitmqctl` are.
    programs: PathBuf,
    folder: PathBuf,
    pub port: u16,
    pub tls_port: u16,
    epmd_port: u16,
    _epmd: Daemon,
    server: Option<Daemon>,
}

pub static BROKER: LazyLock<Broker> = LazyLock::new(|| {
    let mut broker = Broker::new("shared");
    broker.start();
    broker
});

pub static QUORUM_BROKER: LazyLock<Broker> = LazyLock::new(|| {
    let mut broker = Broker::quorum("quorum");
    broker.start();
    broker
});

impl Broker {
    /// Debian's, not yet started. It closes a channel that holds an ack for about five seconds.
    pub fn new(name: &str) -> Self {
        Self::configure(name, "/usr/lib/rabbitmq/bin".into(), "")
    }

    /// The same on RabbitMQ 4, with queues that default to quorum, as some hosted brokers have.
    pub fn quorum(name: &str) -> Self {
        let programs = repository("target/rabbitmq-4/bin");
        assert!(
            programs.exists(),
            "RabbitMQ 4 is missing; scripts/test installs it"
        );
        Self::configure(name, programs, "default_queue_type = quorum\n")
    }

    fn configure(name: &str, programs: PathBuf, more_settings: &str) -> Self {
        let (folder, [port, tls_port, epmd_port]) = (scratch(name), [(); 3].map(|()| free_port()));
        let certify = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
            openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca.pem &&
            openssl req -x509 $key -subj /CN=localhost -CA ca.pem -CAkey ca.key -keyout key.pem -out cert.pem \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        assert!(
            Command::new("sh")
                .args(["-c", certify])
                .current_dir(&folder)
                .output()
                .unwrap()
                .status
                .success()
        );
        let at = folder.display();
        let settings = format!(
            "listeners.tcp.1 = 127.0.0.1:{port}\nlisteners.ssl.1 = 127.0.0.1:{tls_port}\nssl_options.certfile = {at}/cert.pem\n\
             ssl_options.keyfile = {at}/key.pem\ndistribution.listener.interface = 127.0.0.1\nconsumer_timeout = 5000\n\
             default_user = lab\ndefault_pass = {PASSWORD}\n{more_settings}"
        );
        for (file, text) in [
            ("rabbit.conf", &settings[..]),
            (
                "advanced.config",
                "[{rabbit,[{channel_tick_interval,1000}]}].",
            ),
            ("plugins", "[]."),
        ] {
            fs::write(folder.join(file), text).unwrap();
        }
        let epmd = Daemon::start(
            &format!("epmd -address 127.0.0.1 -port {epmd_port}"),
            &folder,
            &[],
        );
        Self {
            programs,
            folder,
            port,
            tls_port,
            epmd_port,
            _epmd: epmd,
            server: None,
        }
    }

    fn environment(&self) -> Vec<(&'static str, String)> {
        let path = |name: &str| self.folder.join(name).display().to_string();
        // RabbitMQ 4 must find its own Erlang, which is beside it.
        let search_path = format!(
            "{}:{}",
            self.programs.display(),
            std::env::var("PATH").unwrap()
        );
        vec![
            ("PATH", search_path),
            ("HOME", path("")),
            ("RABBITMQ_MNESIA_BASE", path("data")),
            ("RABBITMQ_LOG_BASE", path("logs")),
            ("RABBITMQ_NODENAME", "test@localhost".into()),
            ("RABBITMQ_DIST_PORT", free_port().to_string()),
            ("RABBITMQ_CONFIG_FILE", path("rabbit.conf")),
            ("RABBITMQ_ADVANCED_CONFIG_FILE", path("advanced.config")),
            ("RABBITMQ_ENABLED_PLUGINS_FILE", path("plugins")),
            ("ERL_EPMD_ADDRESS", "127.0.0.1".into()),
            ("ERL_EPMD_PORT", self.epmd_port.to_string()),
        ]
    }

    pub fn start(&mut self) {
        let log = self.folder.join("log");
        let _ = fs::remove_file(&log);
        self.server = Some(Daemon::start(
            "rabbitmq-server",
            &self.folder,
            &self.environment(),
        ));
        eventually("RabbitMQ starts", || {
            fs::read_to_string(&log).is_ok_and(|log| log.contains("completed with"))
        });
    }

    /// What `rabbitmqctl` prints.
    pub fn control(&self, arguments: &[&str]) -> String {
        // It is an Erlang node too, and would listen on every interface.
        let port = free_port().to_string();
        let output = Command::new(self.programs.join("rabbitmqctl"))
            .args(arguments)
            .envs(self.environment())
            .env("RABBITMQ_CTL_DIST_PORT_MIN", &port)
            .env("RABBITMQ_CTL_DIST_PORT_MAX", &port)
            .env(
                "RABBITMQ_CTL_ERL_ARGS",
                "-kernel inet_dist_use_interface {127,0,0,1}",
            )
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        self.server = None;
    }

    pub fn url(&self) -> String {
        format!("amqp://lab:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    pub fn authority(&self) -> String {
        self.folder.join("ca.pem").display().to_string()
    }
}

pub struct Slurm {
    settings: PathBuf,
    _daemons: Daemon,
}

pub static SLURM: LazyLock<Slurm> = LazyLock::new(|| Slurm::start("slurm"));

impl Slurm {
    /// One node. Jobs in the partition `urgent` pre-empt those in `main`, and `closed` never starts any.
    pub fn start(name: &str) -> Self {
        let (folder, [control, node]) = (scratch(name), [(); 2].map(|()| free_port()));
        let (at, user) = (
            folder.display(),
            String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap(),
        );
        let settings = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={control}\nSlurmdPort={node}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthInfo=socket={at}/munge\nSlurmUser={user}\nSlurmdUser={user}\n\
             StateSaveLocation={at}\nSlurmdSpoolDir={at}/spool\nSlurmctldPidFile={at}/control.pid\nSlurmdPidFile={at}/node.pid\n\
             ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=200\n\
             SlurmdParameters=config_overrides\nSchedulerParameters=batch_sched_delay=0,sched_interval=1\nMailProg=/bin/true\n\
             JobAcctGatherType=jobacct_gather/linux\nJobAcctGatherFrequency=1\nJobAcctGatherParams=OverMemoryKill\n\
             PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n\
             NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=16000\n\
             PartitionName=main Nodes=localhost Default=YES State=UP\n\
             PartitionName=urgent Nodes=localhost PriorityTier=2 State=UP\nPartitionName=closed Nodes=localhost State=DOWN\n"
        );
        fs::write(folder.join("slurm.conf"), settings).unwrap();
        fs::write(folder.join("key"), [7; 64]).unwrap();
        fs::set_permissions(folder.join("key"), fs::Permissions::from_mode(0o600)).unwrap();
        let script =
            "munged -F -f --key-file=$PWD/key --socket=$PWD/munge --pid-file=$PWD/munge.pid --seed-file=$PWD/seed &
            until [ -S munge ]; do sleep 0.1; done; slurmctld -D & slurmd -D -N localhost";
        let settings = folder.join("slurm.conf");
        let slurm = Self {
            _daemons: Daemon::start(
                script,
                &folder,
                &[("SLURM_CONF", settings.display().to_string())],
            ),
            settings,
        };
        eventually("Slurm starts", || {
            slurm
                .call(&["sinfo", "--noheader", "--format=%t"])
                .contains("idle")
        });
        slurm
    }

    pub fn call(&self, argv: &[&str]) -> String {
        String::from_utf8(
            Command::new(argv[0])
                .args(&argv[1..])
                .env("SLURM_CONF", &self.settings)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    }

    pub fn admit(&self, lab: &mut Lab) {
        lab.environment
            .push(("SLURM_CONF".into(), self.settings.display().to_string()));
    }
}
