/* Runs any drover command as a job of this program.
 *
 *     cc submit.c $(pkg-config --cflags --libs drover) -o submit
 *     ./submit wait copy source=hdfs://old/warehouse destination=s3://backup/warehouse
 *     ./submit watch 'hbase export' table=shop:orders directory=/export/orders
 *
 * "wait" blocks until the job has ended. "watch" goes on with its own work, which here is to print the progress, and
 * cancels the job on Ctrl-C. The exit code is the job's status. */
#include <drover.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    is_interrupted = number;
}

/* The job's threads call this, one at a time. */
static void on_event(const drover_event *event, void *data)
{
    (void)data;
    if (event->type == DROVER_EVENT_OUTPUT)
        (void)fwrite(event->message, 1, event->size, stdout);
    else if (event->message)
        (void)fprintf(stderr, "%s\n", event->message);
}

static void watch(drover_job *job)
{
    drover_progress now;

    while (!drover_job_wait(job, 250)) {
        drover_job_progress(job, &now, sizeof now);
        (void)fprintf(stderr, "%llu of %llu bytes\n", (unsigned long long)now.bytes_done,
                      (unsigned long long)now.bytes_total);
        if (is_interrupted)
            drover_job_cancel(job); /* it cleans up first, so go on waiting */
    }
}

/* Each setting is NAME=VALUE, or the NAME of a flag. */
static int submit(drover_job *job, char **settings)
{
    for (; *settings; settings++) {
        char *value = strchr(*settings, '=');
        if (value)
            *value++ = '\0';
        int status = drover_job_set(job, *settings, value);
        if (status != 0)
            return status;
    }
    drover_job_on_event(job, on_event, NULL);
    return drover_job_submit(job);
}

int main(int count, char **arguments)
{
    int waits = count > 2 && strcmp(arguments[1], "wait") == 0, watches = count > 2 && !strcmp(arguments[1], "watch");
    drover_job *job = waits || watches ? drover_job_new(arguments[2]) : NULL;
    const char *summary = NULL;

    if (!job) {
        (void)fputs("usage: submit wait|watch COMMAND [NAME=VALUE]...\n", stderr);
        return DROVER_USAGE;
    }
    if (watches)
        (void)signal(SIGINT, on_interrupt);
    int status = submit(job, arguments + 3);
    if (status != 0) {
        (void)fprintf(stderr, "submit: %s\n", drover_job_error(job));
    } else {
        if (waits)
            drover_job_wait(job, -1);
        else
            watch(job);
        status = drover_job_result(job, &summary);
        puts(summary);
    }
    drover_job_free(job);
    return status;
}
