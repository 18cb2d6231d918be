#!/usr/bin/env bash
# load-image.sh NAME [PATH]: gives the real node an image that has busybox in it, with no container engine.
# If PATH is a folder, its files are added. If it is a program, that is added with its libraries, as the entrypoint.
set -euo pipefail
name=$1 content=${2:-}
sandbox=$(cd "$(dirname "$0")" && pwd)
image=$(mktemp -d -p "$sandbox")
trap 'rm -rf "$image"' EXIT

root=$image/root
mkdir -p "$root"/{bin,etc} && mkdir -m 1777 "$root/tmp"
cp "$(command -v busybox)" "$root/bin/busybox"
(cd "$root/bin" && ./busybox --list | grep -vx busybox | sed 's|.*|ln -s busybox "&"|' | ./busybox sh)

start='"Cmd": ["sleep", "inf"]'
if [ -d "$content" ]; then
  cp -a "$content/." "$root"
elif [ -n "$content" ]; then
  cp "$content" "$root/bin/entrypoint"
  { ldd "$content" || true; } | { grep -o '/[^ ]*' || true; } | xargs -r cp --parents --dereference -t "$root"
  start='"Entrypoint": ["/bin/entrypoint"]'
fi
chmod 755 "$root"

cd "$image"
tar -C root -cf layer.tar .
case $(uname -m) in aarch64) architecture=arm64 ;; *) architecture=amd64 ;; esac
cat >config.json <<JSON
{"os": "linux", "architecture": "$architecture", "config": {"Env": ["PATH=/bin"], $start},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -d ' ' -f 1)"]}}
JSON
echo "[{\"RepoTags\": [\"$name\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >manifest.json
tar -cf - manifest.json config.json layer.tar |
  ctr --address "$sandbox/containerd.sock" --namespace k8s.io images import --no-unpack - >/dev/null
