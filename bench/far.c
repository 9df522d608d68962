/* usage: far MILLISECONDS LOW-HIGH COMMAND...
 * Runs COMMAND on a network of its own, from which 127.0.0.1 is the caller's. TCP to and from the ports LOW to HIGH has
 * that round trip; other ports are near. Packets are delayed, so handshakes and windows cost what they do on a long
 * link. Needs root. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MTU = 65000 };

typedef struct Packet {
    struct Packet *next;
    long long due;
    int to;
    size_t size;
    unsigned char bytes[];
} Packet;

static Packet *oldest, **end = &oldest;
static int low, high;

static long long now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static int open_link(int self, int peer, const char *more)
{
    struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
    int net = getpid() % 16384; /* each link has a /30 of 198.18/16, so several can be open at once */
    char script[512];
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

    snprintf(request.ifr_name, sizeof request.ifr_name, "far%d", net);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request))
        err(125, "cannot make the link");
    snprintf(script, sizeof script,
             "dev=%s && ip addr add 198.18.%d.%d peer 198.18.%d.%d dev $dev && "
             "ip link set $dev mtu %d txqueuelen 10000 up && "
             "echo 1 >/proc/sys/net/ipv4/conf/$dev/route_localnet && %s",
             request.ifr_name, net / 64, net % 64 * 4 + self, net / 64, net % 64 * 4 + peer, MTU, more);
    if (system(script))
        errx(125, "cannot configure the link");
    return fd;
}

static int is_far(const unsigned char *ip)
{
    const unsigned char *tcp = ip + (ip[0] & 15) * 4;
    int from = tcp[0] << 8 | tcp[1], to = tcp[2] << 8 | tcp[3];
    return (from >= low && from <= high) || (to >= low && to <= high);
}

static void take(int from, int to, long long delay)
{
    static unsigned char bytes[MTU];
    ssize_t size;

    for (int n = 0; n < 64 && (size = read(from, bytes, sizeof bytes)) > 0; n++) {
        if (!is_far(bytes)) {
            if (write(to, bytes, size) < 0)
                warn("a packet was lost");
            continue;
        }
        Packet *packet = malloc(sizeof *packet + size);
        *packet = (Packet){.due = now() + delay, .to = to, .size = size};
        memcpy(packet->bytes, bytes, size);
        *end = packet;
        end = &packet->next;
    }
}

static void deliver(void)
{
    while (oldest && oldest->due <= now()) {
        Packet *packet = oldest;
        if (write(packet->to, packet->bytes, packet->size) < 0)
            warn("a packet was lost");
        if (!(oldest = packet->next))
            end = &oldest;
        free(packet);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4 || sscanf(argv[2], "%d-%d", &low, &high) != 2)
        errx(125, "usage: far MILLISECONDS LOW-HIGH COMMAND...");
    long long delay = atof(argv[1]) * 500000;
    int outer = open_link(1, 2, "true"), status;
    if (unshare(CLONE_NEWNET))
        err(125, "unshare");
    int inner = open_link(2, 1, "ip link set lo up && ip addr flush dev lo && ip route add 127.0.0.0/8 dev $dev");

    pid_t child = fork();
    if (!child) {
        execvp(argv[3], argv + 3);
        err(127, "%s", argv[3]);
    }
    struct pollfd ready[] = {{.fd = inner, .events = POLLIN},
                             {.fd = outer, .events = POLLIN},
                             {.fd = syscall(SYS_pidfd_open, child, 0), .events = POLLIN}};
    while (!ready[2].revents || oldest) {
        long long left = oldest ? oldest->due - now() : 1000000000;
        left = left < 0 ? 0 : left;
        ppoll(ready, 3, &(struct timespec){left / 1000000000, left % 1000000000}, NULL);
        take(inner, outer, delay);
        take(outer, inner, delay);
        deliver();
    }
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
