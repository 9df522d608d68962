/* usage: far MILLISECONDS LOW-HIGH COMMAND...
 *
 * Runs COMMAND on a network of its own, from which 127.0.0.1 is the caller's. TCP to the ports LOW to HIGH has that
 * round trip; other ports are near. Packets are delayed, so handshakes and windows cost what they do on a long link.
 * None is lost, and the link has no rate of its own. It needs root. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PACKET = 66000, FAILED = 125, SECOND = 1000000000 };

/* Far ports are routed through a pair of tun devices and this program. Near ones go through a veth pair, which costs
 * no more than loopback. Each run has 8 addresses of its own. */
#define NAMES "net=198.18.$((ID % 8192 / 32)); n=$((ID % 32 * 8)); far=far$ID; near=near$ID; set -e; "
#define LINK                                                                                                           \
    "link() { ip addr add $net.$((n + $2)) peer $net.$((n + $3)) dev $1; "                                             \
    "ip link set $1 mtu 65000 txqueuelen 10000 up; echo 1 >/proc/sys/net/ipv4/conf/$1/route_localnet; }; "
static const char outer_setup[] =
    NAMES LINK "ip link add $near type veth peer name $near netns /proc/$ID/fd/$INNER; link $far 1 2; link $near 3 4";
static const char inner_setup[] =
    NAMES LINK "link $far 2 1; link $near 4 3; ip link set lo up; ip addr flush dev lo; "
               "ip route add 127.0.0.0/8 via $net.$((n + 3)) dev $near; ip route add 127.0.0.0/8 dev $far table 5; "
               "ip rule add ipproto tcp dport $PORTS table 5";

typedef struct Packet {
    struct Packet *next;
    long long due;
    int to;
    size_t size;
    unsigned char bytes[];
} Packet;

static Packet *oldest, **end = &oldest;

static long long now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (long long)SECOND + time.tv_nsec;
}

/* With the virtio header, checksums are left to hardware, as on a real card: here they are never computed. */
static int open_tun(void)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR};
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

    (void)snprintf(request.ifr_name, sizeof request.ifr_name, "far%d", getpid());
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) || ioctl(fd, TUNSETOFFLOAD, TUN_F_CSUM))
        err(FAILED, "cannot make the link");
    return fd;
}

static void configure(int network, const char *script, int inner, const char *ports)
{
    char command[1024];

    (void)snprintf(command, sizeof command, "ID=%d INNER=%d PORTS=%s; %s", getpid(), inner, ports, script);
    if (setns(network, CLONE_NEWNET) || system(command)) // NOLINT(cert-env33-c)
        errx(FAILED, "cannot configure the link");
}

static void take(int from, int to, long long delay)
{
    for (int i = 0; i < 64; i++) {
        Packet *packet = malloc(sizeof *packet + MAX_PACKET);
        ssize_t size = packet ? read(from, packet->bytes, MAX_PACKET) : 0;
        if (size <= 0) {
            free(packet);
            return;
        }
        *packet = (Packet){.due = now() + delay, .to = to, .size = size};
        *end = realloc(packet, sizeof *packet + size) ?: packet;
        end = &(*end)->next;
    }
}

static void deliver(void)
{
    while (oldest && oldest->due <= now()) {
        Packet *packet = oldest;
        if (write(packet->to, packet->bytes, packet->size) < 0)
            warn("a packet was lost");
        oldest = packet->next;
        end = oldest ? end : &oldest;
        free(packet);
    }
}

static int open_network(void)
{
    return open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
}

int main(int count, char **arguments)
{
    if (count < 4)
        errx(FAILED, "usage: far MILLISECONDS LOW-HIGH COMMAND...");
    long long delay = (long long)(strtod(arguments[1], NULL) * 500000);
    int outer_network = open_network(), outer = open_tun(), status = 0;
    if (unshare(CLONE_NEWNET))
        err(FAILED, "unshare");
    int inner_network = open_network(), inner = open_tun();
    configure(outer_network, outer_setup, inner_network, arguments[2]);
    configure(inner_network, inner_setup, inner_network, arguments[2]);

    /* The same pages serve again and again, so that the relay does not spend its time in page faults. */
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
    pid_t child = fork();
    if (child == 0) {
        execvp(arguments[3], arguments + 3);
        err(127, "%s", arguments[3]);
    }
    struct pollfd ready[] = {
        {inner, POLLIN, 0}, {outer, POLLIN, 0}, {(int)syscall(SYS_pidfd_open, child, 0), POLLIN, 0}};
    while (!ready[2].revents || oldest) {
        long long left = oldest ? oldest->due - now() : SECOND;
        left = left < 0 ? 0 : left;
        ppoll(ready, 3, &(struct timespec){left / SECOND, left % SECOND}, NULL);
        take(inner, outer, delay);
        take(outer, inner, delay);
        deliver();
    }
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
