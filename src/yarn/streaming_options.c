#include "yarn/streaming_options.h"

#include "base/self.h"
#include "base/units.h"
#include "yarn/job_archive.h"

#define JVM_HEAP "-Xms32m -Xmx192m" /* it only passes one line in, and counters out */
#define JVM_MEMORY (512 * DRV_MIB)
#define MAP_OPTIONS "mapreduce.map.java.opts"
#define MASTER_OPTIONS "yarn.app.mapreduce.am.command-opts"

static const char *const defaults[][2] = {
    {"mapreduce.map.speculative", "false"},
    {"mapreduce.client.completion.pollinterval", "500"},
    {"yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "200"},
    {"stream.jobconf.truncate.limit", "20000"}, /* each setting becomes a variable of the task */
};

/* With the last two, the application can end well after the driver has removed its folder. */
static const char *const fixed[][2] = {
    {"mapreduce.framework.name", "yarn"},
    {"mapreduce.input.lineinputformat.linespermap", "1"},
    {"stream.map.input.ignoreKey", "true"},
    {"mapreduce.fileoutputcommitter.algorithm.version", "2"},
    {"mapreduce.fileoutputcommitter.marksuccessfuljobs", "false"},
};

gboolean drv_streaming_owns_key(const char *key)
{
    return g_str_has_prefix(key, "mapreduce.") || g_str_has_prefix(key, "mapred.") || g_str_has_prefix(key, "yarn.");
}

/* Takes `value`, which may be NULL. */
static void put(GTree *settings, const char *key, char *value)
{
    if (value)
        g_tree_insert(settings, g_strdup(key), value);
}

/* These JVMs are short-lived or idle. One that is told of two collectors does not start. */
static char *quick_options(DrvConf *site, const char *usual, const char *admin_key, const char *heap)
{
    gboolean has_collector = strstr(usual, "GC") || strstr(drv_conf_get(site, admin_key) ?: "", "GC");

    return g_strjoin(" ", usual, has_collector ? "-XX:TieredStopAtLevel=1" : "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
                     heap, NULL);
}

static void put_defaults(GTree *settings, const DrvStreamingJob *job, DrvConf *site)
{
    for (gsize i = 0; i < G_N_ELEMENTS(defaults); i++)
        put(settings, defaults[i][0], g_strdup(defaults[i][1]));
    put(settings, "mapreduce.job.name", g_strdup(job->name));
    put(settings, "mapreduce.job.running.map.limit", g_strdup_printf("%u", job->at_once));
    put(settings, "mapreduce.map.memory.mb",
        g_strdup_printf("%" G_GUINT64_FORMAT, (job->memory + JVM_MEMORY) / DRV_MIB));
    const char *map_options = drv_conf_get(site, MAP_OPTIONS) ?: drv_conf_get(site, "mapred.child.java.opts");
    put(settings, MAP_OPTIONS, quick_options(site, map_options ?: "", "mapreduce.admin.map.child.java.opts", JVM_HEAP));
    put(settings, MASTER_OPTIONS,
        quick_options(site, drv_conf_get(site, MASTER_OPTIONS) ?: "-Xmx1024m",
                      "yarn.app.mapreduce.am.admin-command-opts", NULL));
}

static void put_fixed(GTree *settings, const DrvStreamingJob *job, DrvConf *site)
{
    for (gsize i = 0; i < G_N_ELEMENTS(fixed); i++)
        put(settings, fixed[i][0], g_strdup(fixed[i][1]));
    if (job->queue)
        g_tree_remove(settings, "mapred.job.queue.name");
    put(settings, "mapreduce.job.queuename", g_strdup(job->queue));
    put(settings, "mapreduce.job.tags", g_strjoin(",", job->tag, drv_conf_get(site, "mapreduce.job.tags"), NULL));
    put(settings, "mapreduce.job.credentials.binary", g_strdup(job->credentials));
    put(settings, "mapreduce.job.complete.cancel.delegation.tokens", g_strdup(job->keeps_tokens ? "false" : NULL));
}

static gboolean add_definition(gpointer key, gpointer value, gpointer words)
{
    g_ptr_array_add(words, g_strdup("-D"));
    g_ptr_array_add(words, g_strjoin("=", key, value, NULL));
    return FALSE;
}

static int compare_keys(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

GPtrArray *drv_streaming_arguments(const DrvStreamingJob *job, DrvConf *given, DrvConf *site)
{
    g_autoptr(GTree) settings = g_tree_new_full(compare_keys, NULL, g_free, g_free);
    g_auto(GStrv) keys = drv_conf_keys(given, "");
    g_autofree char *url = g_uri_escape_string(job->archive, ":/[]", FALSE),
                    *archive = g_strconcat(url, "#" DRV_JOB_ARCHIVE_DIR, NULL);
    const char *const rest[][2] = {
        {"-archives", archive},
        {"-input", job->input},
        {"-output", job->output},
        {"-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"},
        {"-outputformat", "org.apache.hadoop.mapred.lib.NullOutputFormat"},
        {"-numReduceTasks", "0"},
        {"-cmdenv", "SSL_CERT_FILE=" DRV_JOB_ARCHIVE_DIR "/" DRV_JOB_ARCHIVE_CA_FILE},
        {"-cmdenv", "TMPDIR=."}, /* YARN's own disks, which it cleans */
        {"-mapper", DRV_JOB_ARCHIVE_DIR "/" DRV_SELF_LOADER " --library-path " DRV_JOB_ARCHIVE_DIR
                                        " " DRV_JOB_ARCHIVE_DIR "/" DRV_SELF_PROGRAM " " DRV_TASK_COMMAND},
    };
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);

    put_defaults(settings, job, site);
    for (char **key = keys; *key; key++)
        put(settings, *key, drv_streaming_owns_key(*key) ? g_strdup(drv_conf_get(given, *key) ?: "") : NULL);
    put_fixed(settings, job, site);
    g_tree_foreach(settings, add_definition, words);
    for (gsize i = 0; i < G_N_ELEMENTS(rest); i++) {
        g_ptr_array_add(words, g_strdup(rest[i][0]));
        g_ptr_array_add(words, g_strdup(rest[i][1]));
    }
    return words;
}
