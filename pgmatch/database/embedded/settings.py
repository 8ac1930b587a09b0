"""The embedded server's configuration: private, fully durable, and sized for bulk work on this machine."""

import os
import shutil
from pathlib import Path

MEGABYTE = 1 << 20

# Only the operating-system user who owns the server may use its socket. TCP is off until `pgmatch db share`.
HBA = """\
local all all peer map=owner
host all all 127.0.0.1/32 scram-sha-256
"""


def files(user: str, port: int | None) -> dict[str, str]:
    """Written at every start. ALTER SYSTEM overrides them and lasts."""
    listening = {"listen_addresses": "127.0.0.1", "port": port} if port else {}
    return {
        "postgresql.conf": "# pgmatch rewrites this file. Change settings with ALTER SYSTEM.\n"
        + "".join(f"{name} = '{value}'\n" for name, value in (_settings() | listening).items()),
        "pg_hba.conf": HBA,
        "pg_ident.conf": f'owner "{user}" all\n',
    }


def _settings() -> dict[str, object]:
    memory, cores = _memory() // MEGABYTE, os.cpu_count() or 1

    def share(divisor: int, most: int) -> str:
        return f"{min(max(memory // divisor, 16), most)}MB"

    settings: dict[str, object] = {
        "listen_addresses": "",
        "unix_socket_directories": ".",  # the data folder, which nobody else can enter
        "max_connections": 100 + 2 * cores,
        "max_locks_per_transaction": 512,  # an upgrade or uninstall locks every matcher's tables at once
        "shared_buffers": share(8, 4096),
        "effective_cache_size": share(2, memory),
        "work_mem": share(32 * cores, 256),
        "maintenance_work_mem": share(16, 1024),
        "wal_level": "minimal",  # a table filled in the transaction that made it is synced, not logged
        "max_wal_senders": 0,
        "wal_buffers": "64MB",
        "max_wal_size": "8GB",
        "checkpoint_timeout": "15min",
        "max_worker_processes": 8 + cores,
        "max_parallel_workers": cores,
        "max_parallel_workers_per_gather": min(cores - 1, 8),
        "max_parallel_maintenance_workers": min(cores - 1, 8),
        "client_connection_check_interval": "2s",  # a killed command's query ends with it
        "random_page_cost": 1.1,
        "jit": "off",
        "timezone": "UTC",
        "log_checkpoints": "off",
        "log_error_verbosity": "terse",  # an error's detail and its statement can quote rows
        "log_min_error_statement": "panic",
    }
    if Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").total < 2048 * MEGABYTE:
        settings["dynamic_shared_memory_type"] = "sysv"  # containers give /dev/shm too little for parallel queries
    return settings


def _memory() -> int:
    """The machine's, or the container's limit."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(physical, int(text)) if text.isdigit() else physical
