#include "yarn/session.h"

#include "base/path.h"
#include "hadoop/security/identity.h"
#include "hadoop/security/kerberos.h"
#include "state/holder.h"
#include "state/names.h"

#define STAGING_KEY "drover.yarn.staging"
#define SUBJECT_DIGITS 16
#define INTERVAL_PER_TASK (10 * DRV_MS) /* so that a job makes some 300 calls a second for it, at most */
#define CLEANUP_LIMIT (30 * DRV_SECOND)
#define LONG_AGO (86400 * DRV_NS_PER_SECOND)

static const DrvFormat driver_format = {"drover-driver", 1}, application_format = {"drover-application", 1};

static gboolean load_conf(DrvYarnSession *self, GError **error)
{
    static const char *const names[] = {"yarn-site.xml", "mapred-site.xml"};
    g_autofree char *usual = drv_conf_usual_directory();
    const char *const folders[] = {usual, g_getenv("YARN_CONF_DIR")};

    self->conf = drv_conf_copy(self->given);
    for (gsize i = 0; i < 2 * G_N_ELEMENTS(folders); i++) {
        g_autofree char *path =
            folders[i / 2] && *folders[i / 2] ? g_build_filename(folders[i / 2], names[i % 2], NULL) : NULL;
        if (path && g_file_test(path, G_FILE_TEST_EXISTS) && !drv_conf_load_file(self->conf, path, error))
            return FALSE;
    }
    g_autoptr(DrvIdentity) identity = drv_identity_new(self->conf, error);
    if (!identity)
        return FALSE;
    self->user = drv_identity_user(identity);
    g_autofree char *principal = identity->keytab ? drv_kerberos_client(identity) : NULL;
    if (principal) /* the launcher has to be told */
        drv_conf_set(self->conf, DRV_PRINCIPAL_KEY, principal, DRV_CONF_DEFINED);
    return TRUE;
}

/* A ResourceManager that is there but will not tell us is left to the launcher, which may have other credentials. */
static gboolean check_queue(DrvYarnSession *self, GError **error)
{
    gboolean makes_queues =
        strstr(drv_conf_get(self->conf, "yarn.resourcemanager.scheduler.class") ?: "", "Fair") != NULL;
    gboolean checks = drv_conf_get_boolean(self->conf, "drover.yarn.check.queue", !makes_queues) && self->queue;
    g_autoptr(GError) local = NULL;

    if (drv_resource_manager_check_queue(self->manager, checks ? self->queue : "root", &local))
        return TRUE;
    if ((checks && drv_error_is(local, DRV_ERROR_NOT_FOUND)) || drv_error_is(local, DRV_ERROR_UNREACHABLE))
        return drv_propagate(error, &local);
    drv_debug("cannot check the queue: %s", local->message);
    return drv_proceed(error);
}

/* By default it is beside MapReduce's own .staging, so whoever can run jobs can write there. */
static gboolean find_home(DrvYarnSession *self, GError **error)
{
    const char *chosen = drv_conf_get(self->conf, STAGING_KEY);
    g_autofree char *usual =
        g_strjoin("/", drv_conf_get(self->conf, "yarn.app.mapreduce.am.staging-dir") ?: "/tmp/hadoop-yarn/staging",
                  self->user, NULL);
    g_autofree char *url = g_strjoin("/", chosen ?: usual, DRV_STATE_INSIDE, NULL);

    if (!drv_location_open(&self->home, url, DRV_BARE_IS_DEFAULT_FS_OR_LOCAL, self->conf, error))
        return FALSE;
    DrvCaps caps = drv_storage_caps(self->home.storage, self->home.path);
    if ((caps & DRV_CAP_CLUSTER) || (chosen && (caps & DRV_CAP_RENAME)))
        return TRUE;
    drv_error_set(error, DRV_ERROR_FAILED, "a job on YARN needs a folder on HDFS, and %s%s is not one",
                  self->home.storage->url, self->home.path);
    return drv_hint(error,
                    "set HADOOP_CONF_DIR to the cluster's configuration, or name a folder with -D " STAGING_KEY "=URL");
}

static void send_heartbeat(gpointer data)
{
    const DrvYarnSession *self = data;
    g_autofree char *a = drv_path_join(self->path, DRV_DRIVER_HEARTBEAT_DIR "/a"), *b = drv_path_sibling(a, "b");

    if (!drv_storage_move(self->home.storage, a, b, NULL))
        drv_storage_move(self->home.storage, b, a, NULL);
}

static gboolean make_folder(DrvYarnSession *self, const char *prefix, GError **error)
{
    g_autofree char *name = g_strdup_printf("%s%08x%08x", prefix, g_random_int(), g_random_int()),
                    *holder = drv_holder_self();
    g_autoptr(json_t) body = json_pack("{s:s, s:I, s:I}", "holder", holder, "pulse", (json_int_t)self->interval,
                                       "lease", (json_int_t)self->lease);
    DrvStorage *storage = self->home.storage;

    self->path = drv_path_join(self->home.path, name);
    g_autofree char *beat_path = drv_path_join(self->path, DRV_DRIVER_HEARTBEAT_DIR "/a");
    /* The mode comes before the first file, since a plan names the user's files. */
    gboolean is_private =
        drv_storage_mkdir(storage, beat_path, error) &&
        drv_storage_set_attributes(storage, self->home.path, &(DrvAttributes){.has_mode = TRUE, .mode = 0700}, error);
    if (is_private && drv_staging_save(&(DrvStagingDir){storage, self->path}, "driver", &driver_format, body, error))
        self->heartbeat = drv_ticker_new("heartbeat", self->interval, send_heartbeat, self, error);
    return self->heartbeat ||
           drv_prefix(error, "cannot make the job's folder in %s%s: ", storage->url, self->home.path) ||
           drv_hint(error, "choose another with -D " STAGING_KEY "=URL");
}

void drv_yarn_session_note_application(DrvYarnSession *self, const char *application)
{
    g_autoptr(json_t) body = json_pack("{s:s}", "id", application);

    drv_staging_save(&(DrvStagingDir){self->home.storage, self->path}, "application", &application_format, body, NULL);
}

void drv_yarn_session_kill(DrvYarnSession *self, const char *path, const char *application)
{
    g_autofree char *id = g_strdup(application);
    g_autoptr(GError) local = NULL;

    if (drv_resource_manager_kill(self->manager, drv_path_name(path), &local) || !id)
        return;
    drv_debug("leaving the kill to the launcher: %s", local->message);
    g_clear_error(&local);
    if (!drv_submitter_kill_application(self->submitter, id, &local))
        drv_warn("cannot kill %s, whose tasks will stop by themselves: %s", id, local->message);
}

static gboolean remove_dead_run(DrvYarnSession *self, const DrvStagingDir *run, gint64 interval, GError **error)
{
    g_autoptr(GPtrArray) entries = drv_storage_list_all(run->storage, run->path, error);
    g_autoptr(json_t) noted = drv_staging_load(run, "application", &application_format, NULL);
    const char *application = drv_json_get_text(noted, "id");

    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        const DrvStagingDir staging = {run->storage, entry->path};
        if (!g_str_has_prefix(entry->name, "round-"))
            continue;
        drv_warn("stopping %s, which a dead run has left", application ?: "the application");
        if (!drv_staging_close(&staging, error))
            return FALSE;
        drv_yarn_session_kill(self, run->path, application);
        g_autoptr(GArray) attempts = drv_staging_await_attempts(&staging, interval, error);
        if (!attempts)
            return FALSE;
    }
    return entries && drv_storage_remove_tree(run->storage, run->path, error);
}

/* `now` is by the store's clock. */
static gboolean remove_if_dead(DrvYarnSession *self, const DrvEntry *folder, gint64 now, GError **error)
{
    const DrvStagingDir run = {self->home.storage, folder->path};
    g_autofree char *path = drv_path_join(folder->path, DRV_DRIVER_HEARTBEAT_DIR);
    g_autoptr(GError) local = NULL;
    g_autoptr(DrvEntry) heartbeat = drv_storage_find(run.storage, path, &local);
    g_autoptr(json_t) driver = drv_staging_load(&run, "driver", &driver_format, NULL);
    gint64 lease = drv_json_get_number(driver, "lease") ?: self->lease;

    if (local)
        return drv_propagate(error, &local);
    if ((now - (heartbeat ?: folder)->mtime) / 1000 <= lease &&
        !drv_holder_is_dead(drv_json_get_text(driver, "holder") ?: ""))
        return TRUE;
    return remove_dead_run(self, &run, CLAMP(drv_json_get_number(driver, "pulse"), DRV_MS, lease), error);
}

/* Runs with other subjects are no danger to this one, and are only cleared away in the end. */
static gboolean remove_dead_runs(DrvYarnSession *self, const char *prefix, GError **error)
{
    g_autoptr(DrvEntry) own = drv_storage_stat(self->home.storage, self->path, error);
    g_autoptr(GPtrArray) entries = own ? drv_storage_list_all(self->home.storage, self->home.path, error) : NULL;

    for (guint i = 0; entries && i < entries->len; i++) {
        const DrvEntry *entry = entries->pdata[i];
        gboolean has_same_subject = g_str_has_prefix(entry->name, prefix);
        gboolean is_run = entry->type == DRV_ENTRY_DIRECTORY && g_str_has_prefix(entry->name, "drover-");
        gboolean is_due = has_same_subject || own->mtime - entry->mtime >= LONG_AGO;
        if (!is_run || !is_due || g_str_equal(entry->path, self->path))
            continue;
        if (!remove_if_dead(self, entry, own->mtime, has_same_subject ? error : NULL) && has_same_subject)
            return drv_prefix(error, "cannot stop the dead run in %s%s: ", self->home.storage->url, entry->path);
    }
    return entries != NULL;
}

gboolean drv_yarn_session_open(DrvYarnSession *self, DrvConf *given, const char *queue, const char *subject,
                               guint tasks, GError **error)
{
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, subject, -1);
    g_autofree char *prefix = g_strdup_printf("drover-%.*s-", SUBJECT_DIGITS, sum);

    self->given = drv_conf_copy(given);
    if (!load_conf(self, error))
        return FALSE;
    queue = queue ?: drv_conf_get(self->given, "mapreduce.job.queuename");
    self->queue = g_strdup(queue ?: drv_conf_get(self->given, "mapred.job.queue.name"));
    self->lease = drv_conf_get_duration(self->conf, "drover.yarn.lease", DRV_SECOND, 30 * DRV_SECOND);
    self->interval = drv_conf_get_duration(self->conf, "drover.yarn.pulse", DRV_SECOND, DRV_SECOND);
    self->interval = MIN(MAX(self->interval, tasks * INTERVAL_PER_TASK), self->lease / 6);
    self->submitter = drv_conf_check(self->conf, error) ? drv_submitter_new(self->conf, error) : NULL;
    self->manager = self->submitter ? drv_resource_manager_new(self->conf, error) : NULL;
    if (!self->manager || !check_queue(self, error) || !find_home(self, error))
        return FALSE;
    /* Our own folder comes first: its mtime is the store's clock, by which the others are judged. */
    return make_folder(self, prefix, error) && remove_dead_runs(self, prefix, error);
}

DrvContext *drv_yarn_session_begin_cleanup(DrvYarnSession *self)
{
    DrvContext *outer = drv_context_current();

    if (outer)
        self->cleanup = (DrvContext){
            .log = outer->log, .data = outer->data, .verbose = outer->verbose, .requests = outer->requests};
    self->cleanup.cancelled_at = g_get_monotonic_time() + CLEANUP_LIMIT; /* the grace lasts until after that */
    drv_context_enter(&self->cleanup);
    drv_grace_enter();
    return outer;
}

void drv_yarn_session_end_cleanup(DrvContext *outer)
{
    drv_grace_leave(&(int){drv_grace_enter() - 1});
    drv_context_enter(outer);
    if (outer && outer->cancelled_at) /* the caller's own clean-up can only start now */
        outer->cancelled_at = g_get_monotonic_time();
}

void drv_yarn_session_close(DrvYarnSession *self)
{
    g_clear_pointer(&self->heartbeat, drv_ticker_free);
    g_clear_pointer(&self->submitter, drv_submitter_free);
    if (self->path) {
        DRV_GRACE_SCOPE();
        drv_storage_remove_tree(self->home.storage, self->path, NULL);
    }
    g_clear_pointer(&self->manager, drv_resource_manager_free);
    drv_location_clear(&self->home);
    g_clear_pointer(&self->conf, drv_conf_free);
    g_clear_pointer(&self->given, drv_conf_free);
    g_free(self->user);
    g_free(self->queue);
    g_free(self->path);
}
