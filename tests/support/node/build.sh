#!/usr/bin/env bash
# build.sh FOLDER KUBELET: makes the guest's kernel, initrd and disk from Debian 12's packages.
# It exits 75 if they cannot be downloaded.
set -euo pipefail
out=$1 kubelet=$2 guest=$(cd "$(dirname "$0")" && pwd)/guest
PATH=$PATH:/usr/sbin:/sbin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir debs all root initrd app pause

# applets ROOT: installs busybox under each of its names.
applets() {
  mkdir -p "$1/bin"
  cp all/bin/busybox "$1/bin/"
  for applet in $(all/bin/busybox --list); do
    [ -e "$1/bin/$applet" ] || ln -s busybox "$1/bin/$applet"
  done
}

# image ROOT COMMAND TAG...: packs a folder as an image of one layer, as `docker save` would.
image() {
  local root=$1 command=$2 tags sum
  shift 2
  tags=$(printf '"%s",' "$@")
  tar -C "$root" --owner=0 --group=0 -cf layer.tar .
  sum=$(sha256sum layer.tar | cut -d' ' -f1)
  echo '{"architecture":"amd64","os":"linux","config":{"Env":["PATH=/bin"],"Cmd":'"$command"'},
         "rootfs":{"type":"layers","diff_ids":["sha256:'"$sum"'"]}}' > config.json
  echo '[{"Config":"config.json","RepoTags":['"${tags%,}"'],"Layers":["layer.tar"]}]' > manifest.json
  tar -cf "root/images/$root.tar" manifest.json config.json layer.tar
}

# The packages are only unpacked, so no maintainer script runs and no service starts.
kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ && !n++ {print $2}') ||
  exit 75
(cd debs && apt-get -qq -o APT::Sandbox::User=root download "$kernel" busybox-static containerd runc \
  containernetworking-plugins libc6 libseccomp2 mount libmount1 libblkid1 libselinux1 libpcre2-8-0) ||
  exit 75
for deb in debs/*.deb; do dpkg-deb -x "$deb" all; done
cp all/boot/vmlinuz-* "$out/vmlinuz"
cp all/bin/busybox "$out/busybox"

# The initrd loads the modules, in the order of their needs, and moves to the disk: runc cannot
# pivot_root out of an initrd, and the kubelet needs a real filesystem to measure.
applets initrd
mkdir initrd/{dev,new,modules}
modules="virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci virtio_blk
         failover net_failover virtio_net overlay veth llc stp bridge"
for name in $modules; do find all/lib/modules -name "$name.ko" -exec cp {} initrd/modules/ \; ; done
cat > initrd/init <<INIT
#!/bin/sh
mount -t devtmpfs dev /dev
for name in $(echo $modules); do [ ! -f /modules/\$name.ko ] || insmod /modules/\$name.ko; done
mount -t ext4 -o noatime /dev/vda /new && exec switch_root /new /bin/init
INIT
chmod +x initrd/init
(cd initrd && find . | ../all/bin/busybox cpio -o -H newc -R 0:0 2>/dev/null) > "$out/initrd"

applets root
cp -r "$guest"/. root/
mkdir -p root/{dev,proc,sys,run,tmp,images,lib64,lib/x86_64-linux-gnu,opt/cni/bin,etc/node,var/{log,lib}}
ln -s /run root/var/run
cp -a all/{,usr/}lib/x86_64-linux-gnu/*.so* root/lib/x86_64-linux-gnu/
ln -s /lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 root/lib64/
# util-linux's mount, since busybox's lacks the options that the kubelet passes for subPath.
cp "$kubelet" all/usr/bin/{containerd,containerd-shim-runc-v2,ctr} all/usr/sbin/runc \
  all/bin/{mount,umount} root/usr/bin/
chmod u-s root/usr/bin/{mount,umount}
cp all/usr/lib/cni/{bridge,host-local,loopback} root/opt/cni/bin/
echo 'root:x:0:0::/:/bin/sh' > root/etc/passwd
echo 'root:x:0:' > root/etc/group
echo '127.0.0.1 localhost' > root/etc/hosts
: > root/etc/resolv.conf
echo 0123456789abcdef0123456789abcdef > root/etc/machine-id

applets app
mkdir app/{etc,tmp}
chmod 1777 app/tmp
cp root/etc/{passwd,group} app/etc/
image app '["sh"]' localhost/app:1 localhost/app:2
# busybox picks its applet by the name that it is called by, so this copy is a pause program.
cp all/bin/busybox pause/sleep
image pause '["/sleep","2147483647"]' localhost/pause:1 localhost/noshell:1

rm -f "$out/disk"
mke2fs -q -t ext4 -O ^has_journal -E lazy_itable_init=0 -d root "$out/disk" 4G > /dev/null
