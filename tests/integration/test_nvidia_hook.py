"""NVIDIA's container hook on root directories, judged by the real ldconfig and dynamic loader."""

import functools
import json
import os
import platform
import re
import shutil
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness.build import BUILD

HOOK = BUILD / "backends/nvidia/nvidia_hook"
DRIVER = "550.163.01"
CUDA = "/usr/lib64/libcuda.so.1"
OURS = [CUDA, f"/usr/lib64/libcuda.so.{DRIVER}", "/usr/lib64/libnvidia-ml.so.1"]
COMPAT = "/usr/local/cuda/compat"
CACHE = "/etc/ld.so.cache"
FIRST = "/etc/ld.so.conf.d/00-polydra-nvidia.conf"
MUSL = f"/lib/ld-musl-{platform.machine()}.so.1"
MUSL_PATH = f"/etc/ld-musl-{platform.machine()}.path"
WRITTEN = [CACHE, FIRST, "/etc/ld.so.conf", MUSL_PATH]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@functools.cache
def library(soname, note=None, needs=None):
    source = '.section .note.GNU-stack, "", %progbits\n'
    if note is not None:
        source += f""".section .note.cuda.fwd_compatibility, "a", %note
            .balign 4; .long 19, {len(note) + 1}, 0
            .asciz "NVIDIA Corporation"; .balign 4; .asciz {json.dumps(note)}; .balign 4\n"""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        (directory / "source.s").write_text(source)
        command = ["cc", "-shared", "-nostdlib", f"-Wl,-soname,{soname}", "source.s"]
        if needs:
            (directory / "needed.so").write_bytes(library(needs))
            command += ["-Wl,--no-as-needed", "needed.so"]
        subprocess.run(command, cwd=directory, check=True)
        return (directory / "a.out").read_bytes()


def listing(cache):
    """Each entry's name, flags and path, in the cache's order."""
    text = subprocess.check_output(["ldconfig", "-p", "-C", cache], text=True)
    return re.findall(r"^\t(\S+) \((.*)\) => (.*)$", text, re.MULTILINE)


def snapshot(directory):
    return {
        path: (path.lstat().st_ino, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in [directory, *directory.rglob("*")]
    }


class Container:
    """A bundle with the driver's libraries in place, beside a directory that must not change."""

    def __init__(self, bundle):
        self.bundle = bundle
        self.rootfs = bundle / "rootfs"
        self.outside = bundle / "outside"
        self.outside.mkdir()
        self.configure(path="rootfs")
        for path in OURS:
            self.put(path, library(Path(path).name.replace(DRIVER, "1")))

    def __truediv__(self, path):
        return self.rootfs / str(path).lstrip("/")

    def configure(self, **root):
        (self.bundle / "config.json").write_text(json.dumps({"root": root}))

    def place(self, path):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        return self / path

    def put(self, path, content):
        self.place(path).write_bytes(content)

    def run(self, paths=OURS, driver=DRIVER, state=None, before=None, after=":"):
        """The scripts run in the bundle, and in the hook's private mount namespace."""
        command = [HOOK, "--driver-version", driver, *paths]
        if before:
            script = f'{before}\n"$@"\n{after}'
            command = ["unshare", "--mount", "sh", "-ec", script, "sh", *command]
        return subprocess.run(
            command,
            input=state or json.dumps({"bundle": str(self.bundle)}),
            cwd=self.bundle if before else "/",
            umask=0o077,
            capture_output=True,
            text=True,
            timeout=15,
            check=False,
        )

    def hook(self, **options):
        untouched = snapshot(self.outside)
        result = self.run(**options)
        assert result.returncode == 0, result.stderr
        assert snapshot(self.outside) == untouched
        return result

    def ldconfig(self, *flags):
        command = ["ldconfig", "-r", self.rootfs, *flags]
        subprocess.run(command, check=True, capture_output=True)

    def cached(self, name):
        return [path for key, _, path in listing(self / CACHE) if key == name]

    def loaded(self, name):
        """The file that the machine's own loader takes for a name, inside the root."""
        loader = re.findall(r"/\S+/ld-linux\S+", Path("/proc/self/maps").read_text())[0]
        shutil.copy(loader, self / "loader")
        self.put("probe.so", library("probe.so", needs=name))
        command = ["chroot", self.rootfs, "/loader", "--list", "/probe.so"]
        return re.findall(r"=> (\S+)", subprocess.check_output(command, text=True))[0]

    def add_compat(self, version, note=None):
        self.put(f"{COMPAT}/libcuda.so.{version}", library("libcuda.so.1", note))

    def add_own_libraries(self, cache_format):
        names = ["libcuda.so.1", "libcuda.so.9", "libcuda.so.10", "libcuda2.so", "libcudart.so.12"]
        names += ["liba.so.1", "libz.so.1", "libnvidia.so.1", "libx-98765432109876.so"]
        for name in names:
            self.put(f"/opt/lib/{name}", library(name))
        for name in ("libcuda.so.1", "libz.so.1"):
            self.put(f"/opt/lib/glibc-hwcaps/x86-64-v2/{name}", library(name))
        self.put("/etc/ld.so.conf", b"/opt/lib")
        (self / "/usr").rename(self / "/later")
        self.ldconfig("-c", cache_format)
        (self / "/later").rename(self / "/usr")
        return names


@pytest.fixture
def container(root):
    return Container(root)


@pytest.mark.parametrize("cache_format", ["old", "compat", "new"])
def test_the_hook_adds_to_the_images_cache(container, cache_format):
    container.add_own_libraries(cache_format)
    before = listing(container / CACHE)
    container.hook()
    after = listing(container / CACHE)
    assert [entry for entry in after if entry[2] not in OURS] == before
    assert sorted(path for _, _, path in after if path in OURS) == OURS
    assert container.cached("libcuda.so.1")[0] == CUDA
    assert stat.S_IMODE((container / CACHE).stat().st_mode) == 0o644

    once = snapshot(container.rootfs)
    assert container.hook().stderr == ""
    assert snapshot(container.rootfs) == once
    container.hook(paths=["/more/libmore.so.1"])
    assert container.cached("libmore.so.1") == ["/more/libmore.so.1"]
    container.ldconfig()
    assert container.cached("libnvidia-ml.so.1") == [OURS[2]]
    assert CUDA in container.cached("libcuda.so.1")
    assert container.cached("liba.so.1") == ["/opt/lib/liba.so.1"]


@needs_root
def test_the_loader_takes_the_hooks_libraries_and_the_images_others(container):
    names = container.add_own_libraries("new")
    before = {name: container.loaded(name) for name in names}
    assert "hwcaps" in before["libz.so.1"] or platform.machine() != "x86_64"
    container.hook()
    assert {name: container.loaded(name) for name in names} == before | {"libcuda.so.1": CUDA}
    assert [container.loaded(Path(path).name) for path in OURS] == OURS
    container.add_compat("575.57.08")
    container.hook()
    assert container.loaded("libcuda.so.1") == f"{COMPAT}/libcuda.so.575.57.08"


def test_the_hook_keeps_a_real_cache_in_glibcs_order(container):
    container.put(CACHE, Path(CACHE).read_bytes())
    before = listing(CACHE)
    twins = {name: f"/twins/{name}" for name, _, _ in before}
    container.hook(paths=sorted(twins.values()))
    expected = []
    for name, _, path in before:
        expected += [twins.pop(name), path] if name in twins else [path]
    assert [path for _, _, path in listing(container / CACHE)] == expected


def test_the_hook_serves_an_image_without_etc(container):
    container.configure(path=str(container.rootfs))
    assert container.hook().stderr == ""
    assert container.cached("libcuda.so.1") == [CUDA]
    assert stat.S_IMODE((container / "/etc").stat().st_mode) == 0o755
    assert not (container / MUSL_PATH).exists()
    container.ldconfig()
    assert container.cached("libcuda.so.1") == [CUDA]


def test_the_hook_does_not_reorder_the_images_directories(container):
    container.put("/usr/lib64/liba.so.1", library("liba.so.1"))
    container.add_own_libraries("new")
    container.put(MUSL, b"")
    paths = [*OURS, "/driver/libother.so.1"]
    container.hook(paths=paths)
    expected = ["/driver", "/lib", "/usr/local/lib", "/usr/lib", "/usr/lib64"]
    assert (container / MUSL_PATH).read_text().split() == expected
    container.put(MUSL_PATH, b"/usr/lib64:/own")
    container.hook(paths=paths)
    assert (container / MUSL_PATH).read_text().split() == ["/driver", "/usr/lib64", "/own"]
    container.ldconfig()
    assert container.cached("liba.so.1") == ["/opt/lib/liba.so.1", "/usr/lib64/liba.so.1"]


def test_the_hook_ignores_what_is_damaged_in_a_cache(container):
    container.add_own_libraries("new")
    good = (container / CACHE).read_bytes()
    count = len(listing(container / CACHE))

    def patched(offset, value):
        return good[:offset] + struct.pack("<I", value) + good[offset + 4 :]

    for name, content, kept in [
        ("empty", b"", 0),
        ("truncated", good[:100], 0),
        ("magic", patched(0, 0), 0),
        ("count", patched(20, 2**32 - 1), 0),
        ("big-endian", patched(28, 3), 0),
        ("extension", patched(32, 2**32 - 4), count),
        ("one name", patched(48 + 4, 2**32 - 1), count - 1),
    ]:
        container.put(CACHE, content)
        container.hook()
        assert len(listing(container / CACHE)) == kept + len(OURS), name


def test_the_hook_bounds_what_a_cache_costs(container):
    count = 150_000
    strings = 48 + 24 * count
    header = struct.pack("<20sI24x", b"glibc-ld.so.cache1.1", count)
    entry = struct.pack("<III12x", 0x303, strings + 3800, strings)
    container.put(CACHE, header + entry * count + b"1" * 4000 + b"\0")
    os.truncate(container / CACHE, 2**40)
    container.put("/etc/ld.so.conf", b"")
    os.truncate(container / "/etc/ld.so.conf", 2**40)
    assert "/etc/ld.so.conf is larger than 64 KiB" in container.hook().stderr
    assert (container / CACHE).stat().st_size < 2**24
    assert container.cached("libcuda.so.1") == [CUDA]


@pytest.mark.parametrize(
    ("version", "note", "is_used"),
    [
        ("575.57.08", '{"format":1,"driver":[535,550,575]}', True),
        ("590.44.01", '{"format":1,"driver":[535,570]}', False),
        ("550.1000.01", '{"driver":[550]}', True),
        (DRIVER, '{"driver":[550]}', False),
        ("575.57.08", '{"format":1}', False),
        ("560.35", None, True),
        ("560.35", "[" * 4000, True),
        ("550.200.01", None, False),
        ("535.54.03", None, False),
        ("575.x.1", None, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_hook_uses_cuda_compat_if_it_is_newer_and_fits(container, version, note, is_used):
    container.add_compat(version, note)
    (container / COMPAT / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    container.put(f"{COMPAT}/libnvidia-nvvm.so.{version}", library("libnvidia-nvvm.so.4"))
    (container / "/usr/local/cuda").rename(container / "/usr/local/cuda-12")
    (container / "/usr/local/cuda").symlink_to("/usr/local/cuda-12")

    def check(first):
        for _ in ("as the hook wrote it", "after ldconfig"):
            assert container.cached("libcuda.so.1") == [*first, CUDA]
            assert len(container.cached("libnvidia-nvvm.so.4")) == len(first)
            container.ldconfig()

    container.hook()
    check([f"{COMPAT}/libcuda.so.1"] * is_used)
    container.hook(driver="600.1")
    assert container.cached("libcuda.so.1")[0] == CUDA
    container.ldconfig()
    check([])


def test_the_hook_ignores_cuda_compat_that_is_ambiguous_or_not_the_images(container):
    (container.outside / "libcuda.so.575.57.08").write_bytes(library("libcuda.so.1"))
    container.place(COMPAT).symlink_to(container.outside)
    container.hook()
    (container / COMPAT).unlink()
    container.put(f"{COMPAT}/libcuda.so.575.57.08", b"not a library")
    container.hook()
    container.add_compat("575.57.08")
    container.add_compat("580.1.1")
    container.hook()
    assert container.cached("libcuda.so.1") == [CUDA]

    (container / COMPAT / "libcuda.so.580.1.1").unlink()
    os.mkfifo(container / COMPAT / "libfifo.so")
    (container / COMPAT / "libout.so").symlink_to(container.outside / "libcuda.so.575.57.08")
    container.hook()
    from_compat = {path for _, _, path in listing(container / CACHE)} - set(OURS)
    assert from_compat == {f"{COMPAT}/libcuda.so.575.57.08"}


def plant_canaries(container):
    """Files that would show in the image if the hook read them."""
    container.put(MUSL, b"")
    for path in WRITTEN:
        canary = container.outside / Path(path).relative_to("/etc")
        canary.parent.mkdir(exist_ok=True)
        canary.write_bytes(Path(CACHE).read_bytes() if path == CACHE else b"/secret\n")
        yield path, canary


LINKS = {
    "absolute": lambda target: target,
    "dots": lambda target: f"{'../' * 20}{target}",
    "magic": lambda target: f"/proc/self/root{target}",
}


@pytest.mark.parametrize("kind", [*LINKS, "loop", "fifo", pytest.param("device", marks=needs_root)])
def test_the_hook_replaces_a_hostile_file(container, kind):
    for path, canary in plant_canaries(container):
        if kind == "fifo":
            os.mkfifo(container.place(path))
        elif kind == "device":
            os.mknod(container.place(path), stat.S_IFCHR | 0o666, os.stat("/dev/zero").st_rdev)
        else:
            container.place(path).symlink_to(LINKS[kind](canary) if kind in LINKS else path)
    assert container.hook().stderr == ""
    for path in WRITTEN:
        assert stat.S_ISREG((container / path).lstat().st_mode)
        assert b"/secret" not in (container / path).read_bytes()
    assert len(listing(container / CACHE)) == len(OURS)


def test_the_hook_writes_through_no_hard_link(container):
    for path, canary in plant_canaries(container):
        container.place(path).hardlink_to(canary)
    container.hook()
    assert [(container / path).stat().st_nlink for path in WRITTEN] == [1] * len(WRITTEN)


@pytest.mark.parametrize("kind", LINKS)
def test_the_hook_follows_a_linked_etc_inside_the_root(container, kind):
    list(plant_canaries(container))
    (container / "/etc").symlink_to(LINKS[kind](container.outside))
    container.hook()
    inside = container / LINKS["magic" if kind == "magic" else "absolute"](container.outside)
    assert len(listing(inside / "ld.so.cache")) == len(OURS)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda etc: etc.symlink_to("etc"), "Too many levels of symbolic links"),
        (os.mkfifo, "Not a directory"),
        (lambda etc: (etc / "ld.so.cache").mkdir(parents=True), "Is a directory"),
    ],
    ids=["loop", "fifo", "directory"],
)
def test_the_hook_skips_a_cache_that_has_no_place(container, make, cause):
    make(container / "/etc")
    assert f"skipped the loader's cache: cannot write {CACHE}: {cause}" in container.hook().stderr
    assert not list(container.rootfs.rglob(".polydra*"))


@needs_root
@pytest.mark.parametrize(
    "mounts",
    [
        "mount --bind outside rootfs/etc",
        "mount --bind -o ro outside rootfs/etc",
        "touch rootfs/etc/ld.so.cache; mount --bind outside/ld.so.cache rootfs/etc/ld.so.cache",
        "mkdir rootfs/v; mount --bind outside rootfs/v; rmdir rootfs/etc; ln -s v rootfs/etc",
        "mkdir rootfs/proc; mount -t proc proc rootfs/proc; rmdir rootfs/etc;"
        "ln -s /proc/self/root$PWD/outside rootfs/etc",
        "mount --bind rootfs rootfs; mount --bind outside rootfs",
    ],
    ids=["etc", "read-only", "file", "link", "magic", "root"],
)
def test_the_hook_leaves_volumes_alone(container, mounts):
    list(plant_canaries(container))
    (container / "/etc").mkdir()
    assert re.search(
        "skipped the (loader's cache|libraries): .*a volume", container.hook(before=mounts).stderr
    )


@needs_root
def test_the_hook_writes_to_a_root_that_only_the_runtime_made_read_only(container):
    container.configure(path="rootfs", readonly=True)
    read_only = "mount --bind -o ro,nodev rootfs rootfs;"
    assert "Read-only file system" in container.hook(before=read_only * 2).stderr
    assert not (container / "/etc").exists()
    assert container.hook(before=read_only, after="test ! -w rootfs").stderr == ""
    assert container.cached("libcuda.so.1") == [CUDA]


@needs_root
def test_the_hook_covers_the_drivers_parameters(container):
    text = "ResmanDebugLevel: 1\nModifyDeviceFiles: 1\nDeviceFileUID: 0\n"
    (container.outside / "driver/nvidia/gpus").mkdir(parents=True)
    (container.outside / "driver/nvidia/params").write_text(text)
    (container / "/proc").mkdir()
    mount = "mount --bind outside rootfs/proc"
    show = """echo "{\\"bundle\\": \\"$PWD\\"}" | "$@"
        grep -c /rootfs/proc/ /proc/self/mountinfo || :
        cd rootfs/proc/driver/nvidia; ls; cat params; test -w params || echo read-only"""
    covered = container.hook(before=mount, after=show)
    assert covered.stdout == f"1\ngpus\nparams\n{text.replace('Files: 1', 'Files: 0')}read-only\n"
    shared = container.hook(before=f"{mount}; mount --make-shared rootfs/proc", after=show)
    assert shared.stdout == f"0\ngpus\nparams\n{text}"
    assert "is in a shared mount" in shared.stderr


@needs_root
def test_the_hook_stops_a_container_whose_disk_is_full(container):
    full = "mount -t tmpfs -o size=4k tmpfs rootfs; echo >rootfs/file"
    result = container.run(before=full)
    assert result.returncode == 1
    assert f"cannot write {CACHE}: No space left on device" in result.stderr


def test_the_hook_stops_a_container_that_it_cannot_find(container):
    def refusal(**options):
        result = container.run(**options)
        assert result.returncode == 1
        return result.stderr

    assert "not an OCI state" in refusal(state="[")
    assert "not the absolute path" in refusal(paths=["libcuda.so.1"])
    assert "outside/config.json: No such" in refusal(state=f'{{"bundle": "{container.outside}"}}')
    container.configure(path=1)
    assert "root.path" in refusal()
    container.configure(path="missing")
    assert "missing: No such file" in refusal()
