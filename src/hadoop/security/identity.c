#include "hadoop/security/identity.h"

#include "base/thread.h"
#include "hadoop/rpc.h"
#include "hadoop/security/kerberos.h"

struct DrvTokenFiles {
    GStrv paths;
    DrvMutex mutex;
    GPtrArray *latest;
    GHashTable *identifiers; /* of all tokens that have been in the files */
};

static gboolean load_files(DrvTokenFiles *self, GError **error)
{
    g_autoptr(GPtrArray) tokens = drv_tokens_new();

    for (char **path = self->paths; *path; path++) {
        if (!drv_tokens_load(tokens, g_strstrip(*path), error))
            return FALSE;
    }
    for (guint i = 0; i < tokens->len; i++)
        g_hash_table_add(self->identifiers, g_bytes_ref(((DrvToken *)tokens->pdata[i])->identifier));
    g_ptr_array_unref(self->latest);
    self->latest = g_steal_pointer(&tokens);
    return TRUE;
}

static DrvTokenFiles *files_new(const char *paths)
{
    return DRV_NEW(DrvTokenFiles, .paths = g_strsplit(paths, ",", -1), .latest = drv_tokens_new(),
                   .identifiers =
                       g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL));
}

/* A token of DRV_TOKENS_KEY may be for another cluster than the files' token of the same service, so it stays. */
DrvToken *drv_identity_current_token(const DrvIdentity *self, const DrvToken *token)
{
    DrvTokenFiles *files = self->files;
    g_autoptr(GError) error = NULL;

    DRV_GUARD(&files->mutex);
    if (!g_hash_table_contains(files->identifiers, token->identifier))
        return drv_token_copy(token);
    if (!load_files(files, &error))
        drv_debug("keeping the tokens that were read before: %s", error->message);
    const DrvToken *latest = drv_tokens_find(files->latest, token->kind, (const char *[]){token->service, NULL});
    g_autofree char *owner = drv_token_owner(token), *new_owner = latest ? drv_token_owner(latest) : NULL;
    return drv_token_copy(latest && g_strcmp0(owner, new_owner) == 0 ? latest : token);
}

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);

    return value && *value ? value : NULL;
}

static gboolean add_configured_tokens(GPtrArray *tokens, DrvConf *conf, GError **error)
{
    g_auto(GStrv) texts = g_strsplit(drv_conf_get(conf, DRV_TOKENS_KEY) ?: "", ",", -1);

    for (char **text = texts; *text; text++) {
        DrvToken *token = drv_token_from_text(*text);
        if (!token)
            return drv_fail(error, DRV_ERROR_MALFORMED, DRV_TOKENS_KEY " holds something that is no token");
        g_ptr_array_add(tokens, token);
    }
    return TRUE;
}

DrvIdentity *drv_identity_new(DrvConf *conf, GError **error)
{
    const char *method = drv_conf_get(conf, "hadoop.security.authentication") ?: "simple";
    g_autoptr(DrvIdentity) self =
        DRV_NEW(DrvIdentity, g_ascii_strcasecmp(method, "kerberos") == 0,
                drv_conf_get_boolean(conf, "ipc.client.fallback-to-simple-auth-allowed", FALSE),
                g_strdup(drv_conf_get(conf, DRV_KEYTAB_KEY)), g_strdup(drv_conf_get(conf, DRV_PRINCIPAL_KEY)),
                g_strdup(variable("HADOOP_PROXY_USER")), drv_tokens_new(),
                files_new(variable("HADOOP_TOKEN_FILE_LOCATION") ?: ""));

    gboolean ok =
        self->uses_kerberos || g_ascii_strcasecmp(method, "simple") == 0 ||
        drv_fail(error, DRV_ERROR_UNSUPPORTED, "hadoop.security.authentication is %s, not simple or kerberos", method);
    if (!ok || !add_configured_tokens(self->tokens, conf, error) || !load_files(self->files, error))
        return NULL;
    for (guint i = 0; i < self->files->latest->len; i++)
        g_ptr_array_add(self->tokens, drv_token_copy(self->files->latest->pdata[i]));
    return g_steal_pointer(&self);
}

void drv_identity_free(DrvIdentity *self)
{
    g_ptr_array_unref(self->tokens);
    g_strfreev(self->files->paths);
    g_ptr_array_unref(self->files->latest);
    g_hash_table_unref(self->files->identifiers);
    g_free(self->files);
    g_free(self->keytab);
    g_free(self->principal);
    g_free(self->proxy_user);
    g_free(self);
}

char *drv_identity_user(const DrvIdentity *self)
{
    if (self->proxy_user || !self->uses_kerberos)
        return g_strdup(self->proxy_user ?: drv_hadoop_user());
    char *name = self->tokens->len > 0 ? drv_token_owner(self->tokens->pdata[0]) : NULL;
    name = name ?: drv_kerberos_client(self) ?: g_strdup(drv_hadoop_user());
    name[strcspn(name, "/@")] = 0;
    return name;
}
