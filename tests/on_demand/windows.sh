#!/usr/bin/env bash
# Runs the tests on Windows Python under Wine, then drops a workbook on the launcher.
#
#   tests/on_demand/windows.sh FOLDER [PYTEST ARGUMENTS...]
#
# FOLDER keeps Python and the Wine prefix between runs. It needs micromamba and uv, and on Debian:
#   apt-get install --no-install-recommends wine wine64 binutils-mingw-w64-x86-64
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "${1:?Give a folder to work in}"
cd "$1" && shift
work=$PWD
python=$work/winpy
version=3.12

# Wine's own C runtime lacks functions that NumPy calls, so the one that comes with Python is preferred.
export WINEPREFIX=$work/prefix WINEDEBUG=-all LANG=C.UTF-8 WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;ucrtbase=n,b'
export WINEPATH="Z:${python//\//\\};Z:${python//\//\\}\\Library\\bin"
unset PYTHONDONTWRITEBYTECODE PYTHONPATH

# Python cannot start under Wine with a file as its standard stream, so each one is a pipe.
windows() { true | wine "$@" 2>&1 | cat; }

if [ ! -e ready ]; then
  [ -e "$python/python.exe" ] || micromamba create -q -y -p "$python" --platform win-64 -c conda-forge "python=$version"
  windows wineboot -i
  windows winecfg -v win10
  # What Wine 8 lacks: the source of random bytes that Rust extensions use, WMI, and CopyFile2.
  printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >random.def
  x86_64-w64-mingw32-as -o empty.o /dev/null
  x86_64-w64-mingw32-ld --shared -e 0 -o prefix/drive_c/windows/system32/bcryptprimitives.dll empty.o random.def
  rm -f "$python/DLLs/_wmi.pyd"
  echo 'import _winapi; del _winapi.CopyFile2' >"$python/Lib/site-packages/sitecustomize.py"
  touch ready
fi

rm -rf copy && mkdir copy
(cd "$project" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -cf -) | tar -xf - -C copy
uv build -q --wheel -o copy/dist copy
uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version $version --only-binary :all: \
  --target "$python/Lib/site-packages" --reinstall-package bayesbatch pip "$(echo copy/dist/*.whl)[test]"
cd copy

status=0
windows "$python/python.exe" -m pytest -q "$@" || status=$?

# The launcher needs bayesbatch.exe, which only an installer that runs on Windows makes.
windows "$python/python.exe" -m pip install -q --no-deps --no-index --ignore-installed --no-warn-script-location \
  --prefix .venv dist/*.whl
cp sample_data/portfolio.xlsx "my book.xlsx"
windows cmd /c 'windows\drop-workbook-here.cmd' "my book.xlsx"
test -s "my book.results.xlsx"
exit $status
