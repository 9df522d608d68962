/* usage: relay FILE...
 * The least that a copy between two servers can cost its client. For each file, one child sends it as a DataNode does,
 * with sendfile(), and another discards what it receives. This process only passes the bytes from one socket to the
 * other, and prints the CPU seconds that it took. */
#include <err.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char buffer[256 << 10];

static void send_file(int connection, const char *path)
{
    int file = open(path, O_RDONLY);
    ssize_t sent = 0;

    while ((sent = sendfile(connection, file, NULL, 64 << 10)) > 0)
        ;
    if (sent < 0)
        err(1, "%s", path);
}

/* A connection to a new child, which sends `path`, or without one receives. */
static int connect_child(const char *path)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        err(1, "cannot listen");
    if (fork() == 0) {
        int connection = accept(listener, NULL, NULL);
        if (path)
            send_file(connection, path);
        while (!path && read(connection, buffer, sizeof buffer) > 0)
            ;
        _exit(0);
    }
    close(listener);
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(connection, (struct sockaddr *)&address, size))
        err(1, "cannot connect");
    return connection;
}

static void relay(const char *path)
{
    int to = connect_child(NULL), from = connect_child(path), status = 0;
    ssize_t count = 0;

    while ((count = recv(from, buffer, sizeof buffer, MSG_WAITALL)) > 0) {
        if (send(to, buffer, count, 0) != count)
            err(1, "cannot send");
    }
    if (count < 0)
        err(1, "cannot receive");
    close(from);
    close(to);
    while (wait(&status) > 0) {
        if (status != 0)
            errx(1, "a child failed");
    }
}

int main(int argc, char **argv)
{
    struct rusage usage;

    for (int i = 1; i < argc; i++)
        relay(argv[i]);
    getrusage(RUSAGE_SELF, &usage);
    printf("%.3f\n", (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
    return 0;
}
