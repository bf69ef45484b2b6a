import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent / "tools"))

import prerequisites

prerequisites.check_system()
prerequisites.use_installed_torch()

import extension_build  # noqa: E402


class NinjaBuild(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        # The library uses no Python API: torch.ops loads it.
        return str(Path(*fullname.split("."))) + ".so"

    def build_extension(self, ext: Extension) -> None:
        extension_build.build(Path(self.get_ext_fullpath(ext.name)).parent)

    def copy_extensions_to_source(self) -> None:
        extension_build.install(Path(self.build_lib) / "myops", extension_build.ROOT / "myops")


setup(
    ext_modules=[Extension("myops._C", sources=[])],
    cmdclass={"build_ext": NinjaBuild},
    install_requires=["torch=={}.{}.*".format(*prerequisites.torch_release()), "numpy", "rich"],
)
