#!/usr/bin/env bash
# Compiles cuda/*.cu to ptx/. With --check, changes nothing and fails if ptx/ is stale.
# A driver cannot load PTX newer than itself, so this uses nvcc 12.2 and installs it with micromamba if need be.
set -euo pipefail
cd "$(dirname "$0")"

toolkit=${RADONITE_CUDA_TOOLKIT:-${XDG_CACHE_HOME:-$HOME/.cache}/radonite/cuda-12.2}
if [ ! -x "$toolkit/bin/nvcc" ]; then
  micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge \
    cuda-nvcc-tools=12.2.140 cuda-nvcc-impl=12.2.140 cuda-cudart-dev cuda-version=12.2 gxx_linux-64=12
fi

mapfile -t sizes < <(sed -n 's/^pub const \(.*\): usize = \(.*\);$/-DSIZE_OF_\1=\2/p' src/sizes.rs)
fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
for source in cuda/*.cu; do
  name=$(basename "$source" .cu)
  architecture=compute_70
  [[ $name != *_tensor ]] || architecture=compute_80
  {
    echo "// @generated from $source by generate.sh. Do not edit."
    "$toolkit/bin/nvcc" --ptx -std=c++17 -arch=$architecture -Werror all-warnings "${sizes[@]}" \
      -ccbin "$toolkit/bin/x86_64-conda-linux-gnu-g++" -I "$toolkit/targets/x86_64-linux/include" "$source" -o /dev/stdout
  } | cat > "$fresh/$name.ptx"
done

if [ "${1:-}" = --check ]; then
  diff --recursive --brief ptx "$fresh" || { echo "The PTX is stale: run kernels/generate.sh" >&2; exit 1; }
else
  rm -f ptx/*.ptx
  cp "$fresh"/*.ptx ptx/
fi
