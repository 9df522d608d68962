/* The calls of cluster.h that are about delegation tokens. */
#include "storage/cluster.h"

#include "hadoop/ipc.pb-c.h"
#include "storage/hdfs/encryption_zone.h"

static ProtobufCBinaryData view(GBytes *bytes)
{
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (guint8 *)g_bytes_get_data(bytes, NULL)};
}

gboolean drv_hdfs_fetch_tokens(DrvStorage *storage, const char *renewer, GPtrArray *tokens, GError **error)
{
    g_autofree char *inner = NULL;
    DrvHdfs *self = drv_hdfs_resolve(storage, "/", &inner, error);
    Hdfs__PathRequest call = {DRV_MESSAGE(hdfs__path_request), .src = (char *)renewer};

    DRV_AUTO_MESSAGE Ipc__GetDelegationTokenResponse *reply =
        self && drv_hdfs_need_defaults(self, error)
            ? drv_namenode_call(self->namenode, "getDelegationToken", &call,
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
        return drv_namenode_do(self->namenode, "cancelDelegationToken", &call, error);
    DRV_AUTO_MESSAGE Hdfs__RenewDelegationTokenResponse *reply = drv_namenode_call(
        self->namenode, "renewDelegationToken", &call, &hdfs__renew_delegation_token_response__descriptor, error);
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

gboolean drv_hdfs_share(DrvStorage *storage, DrvSharing *sharing, GError **error)
{
    DrvHdfs *self = (DrvHdfs *)storage;
    g_auto(GStrv) owned = self->identity->uses_kerberos ? drv_namenode_services(self->namenode) : NULL;
    const char *const *services = (const char *const *)owned;

    if (!services || drv_tokens_find(sharing->tokens, DRV_HDFS_TOKEN, services))
        return TRUE;
    if (drv_tokens_find(self->identity->tokens, DRV_HDFS_TOKEN, services)) {
        for (guint i = 0; i < self->identity->tokens->len; i++) /* those of its KMS too */
            g_ptr_array_add(sharing->tokens, drv_token_copy(self->identity->tokens->pdata[i]));
        sharing->has_borrowed = TRUE;
        return TRUE;
    }
    if (!drv_hdfs_need_defaults(self, error))
        return FALSE;
    if (!drv_namenode_is_secure(self->namenode))
        return TRUE;
    const char *renewer = is_unrenewed(storage, sharing->unrenewed) ? NULL : sharing->renewer;
    return drv_hdfs_fetch_tokens(storage, renewer ?: "", sharing->tokens, error);
}
