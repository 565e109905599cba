"""Builds each src/**/*.pyx: once for each instruction set if it uses the vector primitives, and otherwise once.

CFLAGS overrides the flags below. FASTDIST_BUILD_ISA=avx2 builds each kernel only for its best level up to that one,
which is quicker but not portable. CYTHON_CACHE_DIR keeps the generated C from one build to the next.
"""

import os
import shlex
import shutil
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

PACKAGE = "fastdist._native"
PLATFORM = sysconfig.get_platform()
STAGE = Path("build/cython")
SOURCES = STAGE.joinpath(*PACKAGE.split("."))
NUMPY_HEADERS = Path("build/numpy")

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
LEVELS = {
    "baseline": [],
    "neon_dot": ["-march=armv8.2-a+dotprod"],
    "avx2": AVX2,
    "avx2_vnni": [*AVX2, "-DAVX_VNNI"],
    "avx512": AVX512,
    "avx512_vnni": [*AVX512, "-mavx512vnni"],
    "avx512_popcnt": [*AVX512, "-mavx512vpopcntdq"],
}
# Other levels than the baseline, AVX2 and AVX-512 are built only for the folders that use their instructions.
# Kernels that call one another share a folder, and so a level.
EXTRA_LEVELS = {"bits": ["avx512_popcnt"], "int8": ["neon_dot", "avx2_vnni", "avx512_vnni"]}

# Fused multiply-adds are written out, never left to the compiler, so that every path rounds alike.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv"]
if PLATFORM.startswith("win"):  # GCC for Windows does not align the stack for wide vectors
    FLAGS += ["-DMS_WIN64", "-Wa,-muse-unaligned-vector-move"]
# Kernels are specialised by passing constants to inline functions.
KERNEL_FLAGS = ["-DCYTHON_INLINE=inline __attribute__((always_inline))", "-Wno-psabi", "-Wno-sign-compare"]
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "binding": False,
    "freethreading_compatible": True,
}


def level_flags(level: str) -> list[str]:
    if PLATFORM.endswith("universal2"):  # one command of Apple's Clang compiles for Arm too
        return [part for flag in LEVELS[level] for part in ("-Xarch_x86_64", flag)]
    return LEVELS[level]


def levels(folder: str) -> list[str]:
    x86 = PLATFORM.endswith(("x86_64", "amd64", "universal2"))
    family = "avx" if x86 else "neon" if PLATFORM == "linux-aarch64" else "none"
    built = ["baseline", *(name for name in ["avx2", "avx512", *EXTRA_LEVELS.get(folder, [])] if family in name)]
    if ceiling := os.environ.get("FASTDIST_BUILD_ISA"):
        rank = [*LEVELS, "amx"].index
        return [max((level for level in built if rank(level) <= rank(ceiling)), key=rank)]
    return built


def extension(name: str, source: Path, flags: list[str], depends: list[str]) -> Extension:
    return Extension(
        f"{PACKAGE}.{name}",
        [source.as_posix()],
        include_dirs=[SOURCES.as_posix(), NUMPY_HEADERS.as_posix()],
        extra_link_args=["-s"] * PLATFORM.startswith("win"),  # MinGW's own objects come with debugging symbols
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        extra_compile_args=FLAGS + flags + shlex.split(os.environ.get("CFLAGS", "")),
        depends=depends,
    )


def extensions() -> list[Extension]:
    # Cython names a module after its folder, so it works on a copy of src/ that lies where the package does.
    shutil.copytree("src", SOURCES, dirs_exist_ok=True)
    # pip installs NumPy under a new path for each build, which would defeat a compiler cache.
    shutil.copytree(numpy.get_include(), NUMPY_HEADERS, dirs_exist_ok=True)
    paths = {".".join(path.with_suffix("").parts[1:]): path for path in sorted(Path("src").rglob("*.pyx"))}
    cythonize(
        [Extension(f"{PACKAGE}.{name}", [str(SOURCES / path.relative_to("src"))]) for name, path in paths.items()],
        include_path=[str(STAGE)],
        compiler_directives=DIRECTIVES,
        cache=os.environ.get("CYTHON_CACHE_DIR"),
        nthreads=os.cpu_count() or 1,
    )
    headers = [path.as_posix() for path in Path("src").rglob("*.h")]
    built = []
    for name, path in paths.items():
        generated = SOURCES / path.relative_to("src").with_suffix(".c")
        if b'#include "simd/vector.h"' not in generated.read_bytes():
            built.append(extension(name, generated, [], headers))
            continue
        for level in levels(path.parent.name):
            # Object files are named after their source, so each level needs a source of its own.
            copy = shutil.copy2(generated, generated.with_suffix(f".{level}.c"))
            built.append(extension(f"{level}.{name}", copy, KERNEL_FLAGS + level_flags(level), headers))
    return sorted(built, key=lambda each: -os.path.getsize(each.sources[0]))  # so that no long one is left for last


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        if os.name == "nt":  # the kernels use vector types that MSVC lacks
            self.compiler = self.compiler or "mingw32"
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        threads = next(each for each in self.extensions if each.name == f"{PACKAGE}.engine.threads")
        compiling, linking = self.openmp_flags()
        threads.extra_compile_args += compiling
        threads.extra_link_args += linking
        super().build_extensions()

    def openmp_flags(self) -> tuple[list[str], list[str]]:
        """For the compiler and for the linker; none if they lack OpenMP."""
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads() < 1; }\n")
            for compiling, linking in (["-fopenmp"], ["-fopenmp"]), (["-Xclang", "-fopenmp"], ["-lomp"]):
                try:
                    objects = self.compiler.compile([str(probe)], folder, extra_postargs=compiling)
                    self.compiler.link_executable(objects, "probe", folder, extra_postargs=linking)
                except (CompileError, LinkError):
                    continue
                return compiling, linking
        self.warn("this compiler has no OpenMP: fastdist will use plain threads")
        return [], []

    def copy_extensions_to_source(self) -> None:
        for each in self.extensions:
            Path(*each.name.split(".")).parent.mkdir(parents=True, exist_ok=True)
        super().copy_extensions_to_source()


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
