//! Everything that depends on the operating system: processes, signals, clocks and durable files.

pub mod child;
pub mod http;

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, atomic::AtomicBool};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tempfile::NamedTempFile;

/// Milliseconds since 1970.
pub fn now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .map_or(0, |since| since.as_millis() as u64)
}

pub fn host() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Puts the child in a process group of its own: Ctrl-C misses it, and `end_group` reaches its children.
fn own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Asks a process group to end, and kills what is left of it after `grace`.
pub fn end_group(leader: u32, grace: Duration) {
    let Some(group) = Pid::from_raw(leader as i32).filter(|_| leader > 1) else {
        return;
    };
    // Both signals fail only if the group has ended already.
    let _ = kill_process_group(group, Signal::TERM);
    let asked = Instant::now();
    while test_kill_process_group(group).is_ok() && asked.elapsed() < grace {
        std::thread::sleep(Duration::from_millis(20));
    }
    let _ = kill_process_group(group, Signal::KILL);
}

pub fn fatal_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

/// A flag that Ctrl-C or a polite request to end sets, in place of ending the process.
pub fn termination_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::default();
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}

pub fn await_flag(flag: &AtomicBool) {
    while !flag.load(std::sync::atomic::Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn survive_hangup() -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default()).map(drop)
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A number that stays with a file or a folder when it is renamed. It leaves the device out, whose
/// number differs between the hosts that share a disk, and may change at a reboot.
pub fn identity(path: &Path) -> io::Result<u64> {
    Ok(path.metadata()?.ino())
}

/// `path` with a suffix after its whole name.
pub fn suffixed(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A temporary file that can be renamed to `path`, with the permissions of an ordinary new file.
pub fn stage(path: &Path) -> io::Result<NamedTempFile> {
    let staged = tempfile::Builder::new()
        .prefix(".labloop-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder_of(path));
    // The temporary name would only confuse a message.
    staged.map_err(|error| error.kind().into())
}

/// Gives a staged file its name, for good. Fails with `AlreadyExists` unless it may `replace` one.
pub fn publish(staged: NamedTempFile, path: &Path, replace: bool) -> io::Result<()> {
    staged.as_file().sync_all()?;
    if replace {
        staged.persist(path)
    } else {
        staged.persist_noclobber(path)
    }?;
    sync_folder(folder_of(path))
}

/// Writes a file that is whole or absent after a crash.
pub fn write_durably(path: &Path, bytes: &[u8], replace: bool) -> io::Result<()> {
    let mut staged = stage(path)?;
    staged.write_all(bytes)?;
    publish(staged, path, replace)
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Opens a file to lock, without changing it. A lock ends with its last holder, however that dies.
pub fn lock_file(path: &Path) -> io::Result<File> {
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(path)
}

/// Whether any process holds a lock on the file.
pub fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| {
        matches!(
            file.try_lock_shared(),
            Err(std::fs::TryLockError::WouldBlock)
        )
    })
}

/// Takes the only lock on a file, unless another process keeps it beyond the moment that `is_locked` needs.
pub fn try_exclusive(path: &Path) -> io::Result<Option<File>> {
    let file = lock_file(path)?;
    for _ in 0..25 {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(std::fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            Err(std::fs::TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// Runs `work`, and turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> anyhow::Result<T>) -> Result<T, String> {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(panic) => {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(format!("a panic: {}", message.unwrap_or("no message")))
        }
    }
}

/// A runtime for I/O on the calling thread.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}
