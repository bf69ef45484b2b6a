#!/usr/bin/env bash
# Installs a wheel, an sdist and a git URL as a user would: tests/install.sh PYTHON_WITH_TORCH
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
torch_site=$("$1" -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])')
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# A new environment that sees torch and its dependencies, but not an editable myops beside them.
"$1" -m venv --without-pip "$work/env"
python=$work/env/bin/python
site=$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
for entry in "$torch_site"/*; do
  [[ $(basename "$entry") == *myops* ]] || ln -s "$entry" "$site/"
done
PATH=$(cd "$(dirname "$1")" && pwd):$PATH

cd "$work"
cp "$root/tests/installed.py" .
git clone --quiet "$root" tmp/checkout
(cd tmp/checkout && "$python" -c 'from setuptools import build_meta; build_meta.build_sdist("../../dist")' >/dev/null)
# Builds under one base directory share their compiled objects.
export CCACHE_BASEDIR=$work/tmp TMPDIR=$work/tmp
"$python" -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir dist ./tmp/checkout
torch_version() { "$python" -c 'import torch; print(torch.__version__)'; }
installed=$(torch_version)

for source in dist/*.whl dist/*.tar.gz "git+file://$root"; do
  "$python" -m pip install --quiet --no-cache-dir "$source"
  [[ $(torch_version) == "$installed" ]]
  if [[ $source == *.whl ]]; then
    TORCHINDUCTOR_CACHE_DIR=$(mktemp -d) PATH=$work/env/bin "$python" installed.py without-compiler
  fi
  TORCHINDUCTOR_CACHE_DIR=$(mktemp -d) "$python" installed.py with-compiler
  "$python" -m myops compare --quick >/dev/null
  echo 'import subprocess, sys; subprocess.run([sys.executable, "-c", "import torch; torch.ones(1)"])' >parent.py
  "$python" -m myops run --json parent.py 2>/dev/null | grep -q '"workers": 1'
  "$python" -m pip uninstall --quiet --yes myops
  echo "$source works"
done
