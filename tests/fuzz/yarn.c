/* A shard followed by a task's result, a name in a stage, and a secret in a file of credentials. */
#include "fuzz.h"

#include "hadoop/security/token.h"
#include "yarn/result.h"
#include "yarn/staging_dir.h"

static void on_event(const DrvEvent *event, G_GNUC_UNUSED gpointer data)
{
    g_assert(event->name || event->message);
}

static gboolean count(G_GNUC_UNUSED GBytes *item, G_GNUC_UNUSED GBytes *answer, gpointer total,
                      G_GNUC_UNUSED GError **error)
{
    ++*(guint *)total;
    return TRUE;
}

/* The first byte is the length of the shard. */
static void read_result(const uint8_t *data, size_t size)
{
    FILE *shard = fmemopen((void *)data, size, "r"), *result = fmemopen((void *)data, size, "r");
    gsize length = MIN(data[0], size - 1);
    DrvReport report = {.event = on_event};
    g_autoptr(GError) error = NULL;
    guint answers = 0;

    gboolean ok = drv_result_read((DrvTaskFile){result, 1 + length, size - 1 - length}, (DrvTaskFile){shard, 1, length},
                                  &report, count, &answers, &error);
    g_assert(ok ? !error : error && answers == 0 && report.files_copied == 0);
    (void)fclose(shard);
    (void)fclose(result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    g_autofree char *name = g_strndup((const char *)data, size);
    DrvTaskAttempt attempt;

    read_result(data, size);
    g_assert(!drv_attempt_parse(&attempt, name) || attempt.number < DRV_MAX_TRIES);
    g_bytes_unref(drv_tokens_find_secret((DrvInput){data, size}, "drover.pass"));
    return 0;
}
