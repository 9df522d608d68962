/* The calls of cluster.h that are about delegation tokens. */

#include "hadoop/ipc.pb-c.h"
#include "hadoop/security/kerberos.h"
#include "storage/hdfs/encryption_zone.h"

static ProtobufCBinaryData view(GBytes *bytes)
{
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (guint8 *)g_bytes_get_data(bytes, NULL)};
}

/* A NameNode issues, renews and cancels tokens only for those who have logged in by Kerberos. */
static DrvNameNode *issuer(const DrvHdfs *self)
{
    return self->by_kerberos ?: self->namenode;
}

gboolean drv_hdfs_prepare_tokens(DrvHdfs *self, const char *authority, DrvConf *conf, GError **error)
{
    const DrvToken *token = drv_namenode_token(self->namenode);
    g_autofree char *principal = token && self->identity->uses_kerberos ? drv_kerberos_client(self->identity) : NULL;

    self->token_renewer = drv_token_renewer_new(&self->base);
    if (!principal || drv_conf_get(conf, DRV_TOKENS_KEY)) /* a task's are the driver's to renew */
        return TRUE;
    self->by_kerberos = drv_namenode_new(authority, self->identity, conf, error);
    if (!self->by_kerberos)
        return FALSE;
    drv_namenode_ignore_token(self->by_kerberos);
    return !drv_token_is_renewable(token) || drv_token_renewer_add(self->token_renewer, token, DRV_TOKEN_GIVEN, error);
}

gboolean drv_hdfs_fetch_tokens(DrvStorage *storage, const char *renewer, GPtrArray *tokens, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, "/", &inner, error);
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = (char *)renewer};

    DRV_AUTO_MESSAGE Ipc__GetDelegationTokenResponse *reply =
        self && drv_hdfs_need_defaults(self, error)
            ? drv_namenode_call(issuer(self), "getDelegationToken", &call,
                                &ipc__get_delegation_token_response__descriptor, error)
            : NULL;
    const Ipc__Token *token = reply ? reply->token : NULL;
    if (!token)
        return reply && drv_fail(error, DRV_ERROR_UNSUPPORTED, "the cluster has no security, and so no tokens");
    g_auto(GStrv) services = drv_namenode_services(self->namenode);
    g_ptr_array_add(
        tokens, drv_token_new(DRV_INPUT_OF(token->identifier), DRV_INPUT_OF(token->password), token->kind, *services));
    if (!self->key_provider || !g_str_has_prefix(self->key_provider, "kms://"))
        return TRUE;
    DrvKms *kms = drv_hdfs_need_kms(self, error);
    DrvToken *second = kms ? drv_kms_fetch_token(kms, renewer, error) : NULL;
    if (second)
        g_ptr_array_add(tokens, second);
    return second != NULL;
}

gboolean drv_hdfs_renew_token(DrvStorage *storage, const DrvToken *token, gint64 *expiry, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, "/", &inner, error);

    if (!self || g_str_equal(token->kind, DRV_KMS_TOKEN)) {
        DrvKms *kms = self ? drv_hdfs_need_kms(self, error) : NULL;
        return kms && drv_kms_renew_token(kms, token, expiry, error);
    }
    g_auto(GStrv) services = drv_namenode_services(self->namenode);
    if (!g_str_equal(token->kind, DRV_HDFS_TOKEN) || !g_strv_contains((const char *const *)services, token->service))
        return drv_fail(error, DRV_ERROR_UNSUPPORTED, "it is not a token of %s", storage->url) ||
               drv_hint(error, "name its cluster with -fs");
    Ipc__Token message = {DRV_MESSAGE(ipc__token), .identifier = view(token->identifier),
                          .password = view(token->password), .kind = token->kind, .service = token->service};
    Ipc__GetDelegationTokenResponse call = {DRV_MESSAGE(ipc__get_delegation_token_response), .token = &message};
    if (!expiry)
        return drv_namenode_do(issuer(self), "cancelDelegationToken", &call, error);
    DRV_AUTO_MESSAGE Hdfs__RenewDelegationTokenResponse *reply = drv_namenode_call(
        issuer(self), "renewDelegationToken", &call, &hdfs__renew_delegation_token_response__descriptor, error);
    *expiry = reply ? reply->new_expiry_time : 0;
    return reply != NULL;
}

static gboolean is_unrenewed(const DrvStorage *storage, const char *list)
{
    const char *authority = strstr(storage->url, "://") + strlen("://");
    g_autofree char *host = g_strndup(authority, strcspn(authority, ":"));
    g_auto(GStrv) names = g_strsplit_set(list ?: "", ", \t\n", -1);

    return g_strv_contains((const char *const *)names, host);
}

/* Two clusters may give their name services one name, so this goes by the NameNodes' addresses. */
static gboolean is_same_cluster(const DrvHdfs *a, const DrvHdfs *b)
{
    g_auto(GStrv) ours = drv_namenode_addresses(a->namenode);
    g_auto(GStrv) theirs = drv_namenode_addresses(b->namenode);

    for (char **address = ours; *address; address++) {
        if (g_strv_contains((const char *const *)theirs, *address))
            return TRUE;
    }
    return FALSE;
}

static gboolean has_same_service(const DrvHdfs *a, const DrvHdfs *b)
{
    g_auto(GStrv) ours = drv_namenode_services(a->namenode);
    g_auto(GStrv) theirs = drv_namenode_services(b->namenode);

    return g_str_equal(*ours, *theirs);
}

/* A job holds one token for each service, and YARN refuses the job if it cannot renew one of them. So these travel in
 * the store's own configuration, which YARN does not see, and this process renews them. */
static gboolean share_privately(DrvHdfs *self, DrvConf *conf, GError **error)
{
    g_autofree char *renewer = g_strdup(self->identity->proxy_user) ?: drv_kerberos_client(self->identity);
    g_autoptr(GPtrArray) tokens = drv_tokens_new();
    g_autoptr(GString) texts = g_string_new(drv_conf_get(conf, DRV_TOKENS_KEY)); /* of a mount table's other clusters */

    if (!drv_hdfs_fetch_tokens(&self->base, renewer ?: "", tokens, error))
        return FALSE;
    for (guint i = 0; i < tokens->len; i++) {
        g_autofree char *text = drv_token_to_text(tokens->pdata[i]);
        g_string_append_printf(texts, "%s%s", texts->len ? "," : "", text);
        if (!drv_token_renewer_add(self->token_renewer, tokens->pdata[i], DRV_TOKEN_FETCHED, error))
            return FALSE;
    }
    drv_conf_set(conf, DRV_TOKENS_KEY, texts->str, DRV_CONF_DEFINED);
    return TRUE;
}

gboolean drv_hdfs_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    DrvHdfs *self = (DrvHdfs *)storage;
    const DrvHdfs *home = (DrvHdfs *)(sharing->job_cluster = sharing->job_cluster ?: storage);

    if (!self->identity->uses_kerberos)
        return TRUE;
    g_auto(GStrv) services = drv_namenode_services(self->namenode);
    gboolean is_home = is_same_cluster(self, home), shares_its_name = !is_home && has_same_service(self, home);
    if (!shares_its_name && drv_tokens_find(sharing->tokens, DRV_HDFS_TOKEN, (const char *const *)services))
        return TRUE;
    if (drv_namenode_token(self->namenode)) {
        for (guint i = 0; i < self->identity->tokens->len; i++) /* those of its KMS too */
            g_ptr_array_add(sharing->tokens,
                            drv_identity_current_token(self->identity, self->identity->tokens->pdata[i]));
        sharing->has_borrowed = TRUE;
        return TRUE;
    }
    if (!drv_hdfs_need_defaults(self, error))
        return FALSE;
    if (!drv_namenode_is_secure(self->namenode))
        return TRUE;
    if (!is_home || !has_same_service(self, home))
        return share_privately(self, sharing->conf, error);
    /* Hadoop's own processes of the job need a token for this cluster too, even if YARN may not renew it. */
    const char *renewer = is_unrenewed(storage, sharing->unrenewed) ? NULL : sharing->renewer;
    return drv_hdfs_fetch_tokens(storage, renewer ?: "", sharing->tokens, error);
}
