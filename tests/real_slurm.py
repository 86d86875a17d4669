"""A real Slurm on loopback, in a network of its own: two nodes, and a third with made-up GPUs.

It has no accounting, so `sacct` fails. It needs root, and Debian's slurm-wlm, munge and iproute2.
"""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip")
NODES = ("n1", "n2", "g1")
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
SlurmdTimeout=10
KillWait=15
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 RealMemory=16000 Port=6821 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 RealMemory=16000 Port=6822 CPUs=1
NodeName=g1 NodeHostname=localhost NodeAddr=127.0.0.1 RealMemory=16000 Port=6823 CPUs=8 Gres=gpu:2
PartitionName=usual Nodes=n1,n2 Default=YES MaxTime=2:00:00
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
PartitionName=cards Nodes=g1 MaxTime=15
"""
GPUS = "NodeName=g1 Name=gpu File=/dev/null\nNodeName=g1 Name=gpu File=/dev/zero\n"
NETWORK = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost"


def is_at_hand():
    return os.geteuid() == 0 and all(map(shutil.which, PROGRAMS))


class RealSlurm:
    """`folder` needs a short path, since a socket lies in it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._daemons = {}
        self._network = None

    def __enter__(self):
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder))
        (self.folder / "gres.conf").write_text(GPUS)
        (self.folder / "munge.key").write_bytes(os.urandom(64))
        # Name look-ups fail without a second address.
        script = f"{NETWORK} && echo up && exec sleep infinity"
        holder = subprocess.Popen(["unshare", "-n", "-u", "sh", "-c", script], stdout=-1)
        self._daemons["network"] = holder
        try:
            assert holder.stdout.readline() == b"up\n"
            self._network = Path(f"/proc/{holder.pid}/ns/net").readlink()
            self.prefix = ["nsenter", f"--target={holder.pid}", "--net", "--uts"]
            self.prefix += ["env", f"SLURM_CONF={self.folder}/slurm.conf"]
            self._start_munge()
            self.start_controller()
            for node in NODES:
                self.start_node(node)
            self.wait_until_idle()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for name in reversed(list(self._daemons)):
            self.kill(name)
        _kill_all(self._processes())

    def run(self, *command):
        done = subprocess.run([*self.prefix, *command], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def jobs(self, states="all"):
        """The id of each, with its name."""
        lines = self.run("squeue", "--noheader", f"--states={states}", "--format=%i %j")
        return dict(line.split(" ", 1) for line in lines.splitlines())

    def field(self, job, name):
        return self.run("squeue", "--noheader", "--states=all", f"--jobs={job}", "-O", f"{name}:99")

    def wait_until_saved(self, job):
        """The controller writes its jobs to disk every few seconds, and a kill loses the rest."""
        mark = os.urandom(8).hex()
        self.run("scontrol", "update", f"JobId={job}", f"AdminComment={mark}")
        deadline = time.monotonic() + 120
        while True:
            with suppress(FileNotFoundError):  # It is replaced in two steps.
                if mark.encode() in (self.folder / "state/job_state").read_bytes():
                    return
            assert time.monotonic() < deadline, (self.folder / "slurmctld.log").read_text()
            time.sleep(0.1)

    def start_controller(self):
        self._start("controller", "slurmctld", "-D")

    def start_node(self, node):
        (self.folder / f"spool-{node}").mkdir(exist_ok=True)
        self._start(node, "slurmd", "-D", "-N", node)

    def kill(self, daemon):
        """A node goes with all that runs on it, as in a power cut."""
        process = self._daemons.pop(daemon)
        process.kill()
        process.communicate()
        _kill_all([one for one in self._processes() if _is_on(daemon, one)])

    def wait_until_idle(self):
        deadline = time.monotonic() + 120
        states = [*self.prefix, "sinfo", "--noheader", "--format=%T"]
        while subprocess.run(states, capture_output=True).stdout.split() != [b"idle"]:
            assert all(daemon.poll() is None for daemon in self._daemons.values())
            assert time.monotonic() < deadline, (self.folder / "slurmctld.log").read_text()
            time.sleep(0.5)

    def _start_munge(self):
        files = ("socket", "key-file", "pid-file", "log-file", "seed-file")
        options = [f"--{name}={self.folder}/munge.{name.removesuffix('-file')}" for name in files]
        self._start("munge", "munged", "--foreground", "--force", *options)
        while not (self.folder / "munge.socket").exists():
            assert self._daemons["munge"].poll() is None
            time.sleep(0.05)

    def _start(self, name, *command):
        quiet = subprocess.DEVNULL
        self._daemons[name] = subprocess.Popen([*self.prefix, *command], stdout=quiet, stderr=quiet)

    def _processes(self):
        """All in the cluster's network, since a job's steps leave their node's process tree."""
        found = []
        for process in psutil.process_iter():
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/ns/net").readlink() == self._network:
                    found.append(process)
        return found


def _is_on(node, process):
    with suppress(psutil.Error):
        family = [process, *process.children()] if process.name() == "slurmstepd" else [process]
        return any(one.environ().get("SLURMD_NODENAME") == node for one in family)
    return False


def _kill_all(processes):
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
