# The first process of a host. It has namespaces of its own, and ends as sshd does.
# Arguments: its name, its folder, the lab's shared folder, the ao program, the folder of the agents.
set -eu
hostname "$1"

mount -t tmpfs -o mode=755 tmpfs /run
mkdir -m 755 /run/sshd /run/opt /run/opt/lab /run/opt/real /run/opt/agents /run/home /run/home/agent
cp "$2/key" /run/key
touch /run/opt/real/ao
mount --bind "$2/home" /run/home/agent
mount --bind "$3" /run/opt/lab
mount --bind "$4" /run/opt/real/ao
[ ! -d "$5" ] || mount --bind "$5" /run/opt/agents

{ grep -v '^agent:' /etc/passwd && echo 'agent:*:4242:4242::/home/agent:/bin/sh'; } >/run/passwd
mount --bind /run/passwd /etc/passwd
mount --rbind /run/opt /opt
mount --rbind /run/home /home
# This hides the lab.
mount -t tmpfs tmpfs /tmp

cd /
/usr/sbin/sshd -D -e -f /dev/null -h /run/key -o PidFile=none -o AllowUsers=agent -o PasswordAuthentication=no
