#include "hadoop/security/identity.h"

#include "hadoop/rpc.h"
#include "hadoop/security/kerberos.h"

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
    g_auto(GStrv) files = g_strsplit(variable("HADOOP_TOKEN_FILE_LOCATION") ?: "", ",", -1);
    g_autoptr(DrvIdentity) self = g_new(DrvIdentity, 1);

    *self = (DrvIdentity){g_ascii_strcasecmp(method, "kerberos") == 0,
                          drv_conf_get_boolean(conf, "ipc.client.fallback-to-simple-auth-allowed", FALSE),
                          g_strdup(drv_conf_get(conf, DRV_KEYTAB_KEY)),
                          g_strdup(drv_conf_get(conf, DRV_PRINCIPAL_KEY)),
                          g_strdup(variable("HADOOP_PROXY_USER")),
                          drv_tokens_new()};
    gboolean ok =
        self->uses_kerberos || g_ascii_strcasecmp(method, "simple") == 0 ||
        drv_fail(error, DRV_ERROR_UNSUPPORTED, "hadoop.security.authentication is %s, not simple or kerberos", method);
    ok = ok && add_configured_tokens(self->tokens, conf, error);
    for (char **file = files; ok && *file; file++)
        ok = drv_tokens_load(self->tokens, g_strstrip(*file), error);
    return ok ? g_steal_pointer(&self) : NULL;
}

void drv_identity_free(DrvIdentity *self)
{
    g_ptr_array_unref(self->tokens);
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
