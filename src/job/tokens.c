/* hdfs fetchdt. */
#include "job/command.h"
#include "storage/cluster.h"
#include "storage/location/location.h"

typedef struct {
    DrvSettings common;
    char *file, *renewer;
    gboolean renew, cancel, print;
} Settings;

#define FIELD(name) .offset = offsetof(Settings, name)

static const DrvOption file = DRV_OPERAND("file", TEXT, file);
static const DrvOption renewer = DRV_VALUE("renewer", TEXT, renewer, "USER", "Who may renew the tokens");
static const DrvOption renew = DRV_FLAG("renew", renew, "Renew the tokens in FILE");
static const DrvOption cancel = DRV_FLAG("cancel", cancel, "Cancel them");
static const DrvOption print = DRV_FLAG("print", print, "List them, without their secrets");

static gboolean check(gconstpointer settings, GError **error)
{
    const Settings *self = settings;

    if (self->renew + self->cancel + self->print + (self->renewer != NULL) > 1)
        return drv_fail(error, DRV_ERROR_USAGE, "--renewer, --renew, --cancel and --print do not go together");
    return self->file || drv_fail(error, DRV_ERROR_USAGE, "a file is needed");
}

static void tell(DrvReport *report, const char *verb, const DrvToken *token, gint64 expiry)
{
    g_autofree char *owner = drv_token_owner(token);
    g_autoptr(GDateTime) time = expiry ? g_date_time_new_from_unix_utc(expiry / 1000) : NULL;
    g_autofree char *until = time ? g_date_time_format_iso8601(time) : NULL;

    drv_report_result(report, "token",
                      json_pack("{s:o, s:o, s:o, s:s?}", "kind", drv_json_text(token->kind), "service",
                                drv_json_text(token->service), "owner", drv_json_text(owner ?: ""), "expires", until),
                      "%s%s of %s for %s%s%s", verb, token->kind, owner ?: "?", token->service, until ? ", until " : "",
                      until ?: "");
}

static gboolean run(gconstpointer settings, DrvReport *report, GError **error)
{
    const Settings *self = settings;
    gboolean fetches = !self->renew && !self->cancel && !self->print;
    g_autoptr(GPtrArray) tokens = drv_tokens_new();
    g_autoptr(DrvConf) conf = drv_settings_load_conf(&self->common, NULL, error);
    g_auto(DrvLocation) root = {0};

    if (!conf || (!self->print && !drv_location_open(&root, "/", DRV_BARE_IS_DEFAULT_FS_OR_LOCAL, conf, error)))
        return FALSE;
    if (fetches ? !drv_cluster_fetch_tokens(root.storage, self->renewer ?: "", tokens, error) ||
                      !drv_tokens_save(tokens, self->file, error)
                : !drv_tokens_load(tokens, self->file, error))
        return FALSE;
    for (guint i = 0; i < tokens->len; i++) {
        const DrvToken *token = tokens->pdata[i];
        gint64 expiry = 0;
        if (root.storage && (self->renew || self->cancel) &&
            !drv_cluster_renew_token(root.storage, token, self->renew ? &expiry : NULL, error))
            return drv_prefix(error, "cannot %s the token for %s: ", self->renew ? "renew" : "cancel", token->service);
        tell(report, fetches ? "Fetched " : self->renew ? "Renewed " : self->cancel ? "Cancelled " : "", token, expiry);
    }
    return TRUE;
}

static const DrvCommand fetchdt = {
    .name = "fetchdt",
    .spellings = (const char *const[]){"hdfs fetchdt", NULL},
    .operands = "FILE",
    .summary = "Fetch, renew or cancel the delegation tokens of a cluster and its KMS",
    .details = "FILE is local. A run with HADOOP_TOKEN_FILE_LOCATION=FILE then needs no Kerberos ticket.",
    .dialect = &(const DrvDialect){.has_long_single_dash = TRUE, .exit_codes = "0 done, 1 failed, 2 usage"},
    .options = (const DrvOption *const[]){&file, &renewer, &renew, &cancel, &print, &drv_option_define,
                                          &drv_option_conf, &drv_option_fs, DRV_LOGIN_OPTIONS, NULL},
    .settings_size = sizeof(Settings),
    .check = check,
    .run = run,
};

const DrvCommand *const drv_token_commands[] = {&fetchdt, NULL};
