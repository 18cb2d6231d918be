# The first process of the real node's namespaces. It prepares them, starts the node's programs, and ends when one does.
# It runs in the sandbox's folder, where the settings are. Its arguments are the node's address and the Services' range.
set -euo pipefail
address=$1 services=$2

# The kubelet and containerd have fixed paths in these. What they write there must not reach the machine.
mkdir node
for folder in /run /var/lib /var/log node; do
  mount -t tmpfs tmpfs "$folder"
done

# These kernel settings belong to no namespace, and the kubelet would change them. It sees copies that suit it already.
while read -r setting value; do
  if [ -e "/proc/sys/$setting" ]; then
    echo "$value" >"node/${setting##*/}"
    mount --bind "node/${setting##*/}" "/proc/sys/$setting"
  fi
done <<SETTINGS
vm/overcommit_memory 1
vm/panic_on_oom 0
kernel/panic 10
kernel/panic_on_oops 1
kernel/keys/root_maxkeys 1000000
kernel/keys/root_maxbytes 25000000
SETTINGS

# Volumes reach containers by mount propagation. The machine's mounts were made private before this.
mount --make-rshared /

# One bridge holds the node and its pods. There is no default route, so no packet can leave.
ip link set lo up
ip link add cni0 address 02:00:00:00:00:01 type bridge
ip address add "$address/24" dev cni0
ip link set cni0 up
ip route add "$services" dev cni0

containerd --config containerd.toml &>containerd.log &
# The kubelet waits for the API server, but not for containerd.
until ctr --address containerd.sock version &>/dev/null; do
  jobs -r | grep -q . || { cat containerd.log >&2; exit 1; }
  sleep 0.05
done
bash load-image.sh "$PAUSE_IMAGE"
kubelet --config kubelet.json --kubeconfig "$KUBECONFIG" --node-ip "$address" --hostname-override "$NODE" &>kubelet.log &
kube-proxy --config kube-proxy.json &>kube-proxy.log &

wait -n || true
tail -n 3 containerd.log kube-proxy.log kubelet.log >&2
exit 1
