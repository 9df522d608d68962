#include "storage/object/credentials.h"

#include "base/thread.h"
#include "storage/object/profile.h"
#include "storage/object/roles.h"

#define RENEW_AHEAD 300 /* seconds */

typedef enum {
    FROM_CONF,
    FROM_ENVIRONMENT,
    FROM_PROFILE,
    FROM_WEB_IDENTITY,
    FROM_CONTAINER,
    FROM_INSTANCE,
    ANONYMOUS,
    FROM_OSS_ENVIRONMENT,
    FROM_ECS_INSTANCE,
    SOURCE_COUNT
} Source;
#define BIT(source) (1U << (source))
#define USUAL_SOURCES (BIT(ANONYMOUS) - 1)
#define OSS_SOURCES (BIT(FROM_CONF) | BIT(FROM_OSS_ENVIRONMENT) | BIT(FROM_ECS_INSTANCE))

/* What fs.s3a.aws.credentials.provider may name, without the package. */
static const struct {
    const char *class_name;
    guint sources;
} providers[] = {
    {"SimpleAWSCredentialsProvider", BIT(FROM_CONF)},
    {"TemporaryAWSCredentialsProvider", BIT(FROM_CONF)},
    {"EnvironmentVariableCredentialsProvider", BIT(FROM_ENVIRONMENT)},
    {"ProfileCredentialsProvider", BIT(FROM_PROFILE)},
    {"ProfileAWSCredentialsProvider", BIT(FROM_PROFILE)},
    {"WebIdentityTokenCredentialsProvider", BIT(FROM_WEB_IDENTITY)},
    {"WebIdentityTokenFileCredentialsProvider", BIT(FROM_WEB_IDENTITY)},
    {"ContainerCredentialsProvider", BIT(FROM_CONTAINER)},
    {"InstanceProfileCredentialsProvider", BIT(FROM_INSTANCE)},
    {"IAMInstanceCredentialsProvider", BIT(FROM_CONTAINER) | BIT(FROM_INSTANCE)},
    {"EC2ContainerCredentialsProviderWrapper", BIT(FROM_CONTAINER) | BIT(FROM_INSTANCE)},
    {"DefaultAWSCredentialsProviderChain", USUAL_SOURCES},
    {"DefaultCredentialsProvider", USUAL_SOURCES},
    {"AnonymousAWSCredentialsProvider", BIT(ANONYMOUS)},
    {"AnonymousCredentialsProvider", BIT(ANONYMOUS)},
};

struct DrvCredentials {
    char *region;
    gboolean is_oss;
    DrvKeys configured;
    gboolean has_keystore;

    DrvMutex mutex;
    guint sources; /* once one has given keys, only that one: a run does not change its identity */
    gboolean loaded;
    DrvKeys keys;
    gint64 renew_at;
};

static DrvKeys keys_copy(const DrvKeys *keys)
{
    return (DrvKeys){g_strdup(keys->id), g_strdup(keys->secret), g_strdup(keys->token), keys->expires};
}

static gboolean refuse_provider(const char *name, const char *key, GError **error)
{
    drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the credentials provider %s is a Java class that drover cannot run",
                  name);
    return drv_hint(error, "add -D %s= to use keys, a profile or a role instead", key);
}

static gboolean allow_providers(DrvCredentials *self, const char *list, GError **error)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t\r\n", -1);

    for (char **name = names; *name; name++) {
        const char *dot = strrchr(*name, '.');
        gsize i = 0;
        while (i < G_N_ELEMENTS(providers) && !g_str_equal(providers[i].class_name, dot ? dot + 1 : *name))
            i++;
        if (i < G_N_ELEMENTS(providers))
            self->sources |= providers[i].sources;
        else if (**name)
            return refuse_provider(*name, "fs.s3a.aws.credentials.provider", error);
    }
    return TRUE;
}

/* The names that Alibaba's connectors give the three, after `prefix`. */
static void take_alibaba_names(DrvCredentials *self, DrvConf *conf, const char *prefix)
{
    if (self->configured.id || self->configured.secret)
        return;
    drv_keys_clear(&self->configured);
    self->configured.id = g_strdup(drv_conf_getf(conf, "%saccessKeyId", prefix));
    self->configured.secret = g_strdup(drv_conf_getf(conf, "%saccessKeySecret", prefix));
    self->configured.token = g_strdup(drv_conf_getf(conf, "%ssecurityToken", prefix));
}

static gboolean configure_oss(DrvCredentials *self, const DrvS3Settings *settings, DrvConf *conf, GError **error)
{
    static const char *const known[] = {"SimpleCredentialsProvider",
                                        "TemporaryCredentialsProvider",
                                        "AliyunCredentialsProvider",
                                        "CommonCredentialsProvider",
                                        "EnvironmentVariableCredentialsProvider",
                                        "EcsStsCredentialsProvider",
                                        "InstanceProfileCredentialsProvider",
                                        "",
                                        NULL};
    g_autofree char *prefix = drv_s3_setting_key(settings, conf, "accessKeyId");
    g_autofree char *provider_key = drv_s3_setting_key(settings, conf, "credentials.provider");
    gboolean is_given = drv_conf_is_defined(conf, prefix);
    g_auto(GStrv) names = g_strsplit_set(drv_conf_get(conf, provider_key) ?: "", ", \t\r\n", -1);

    for (char **name = names; !is_given && *name; name++) {
        const char *dot = strrchr(*name, '.');
        if (!g_strv_contains(known, dot ? dot + 1 : *name))
            return refuse_provider(*name, provider_key, error);
    }
    prefix[strlen(prefix) - strlen("accessKeyId")] = 0;
    take_alibaba_names(self, conf, prefix);
    take_alibaba_names(self, conf, "fs.jfs.cache.oss.");
    take_alibaba_names(self, conf, "jindo.common.");
    self->sources = OSS_SOURCES;
    return TRUE;
}

static gboolean configure_s3(DrvCredentials *self, const DrvS3Settings *settings, DrvConf *conf, GError **error)
{
    g_autofree char *id_key = drv_s3_setting_key(settings, conf, "access.key");
    g_autofree char *provider_key = drv_s3_setting_key(settings, conf, "aws.credentials.provider");
    int prefix = (int)(strlen(id_key) - strlen("access.key")); /* the three belong together */
    const char *list = drv_conf_get(conf, provider_key);

    self->configured.id = g_strdup(drv_conf_get(conf, id_key));
    self->configured.secret = g_strdup(drv_conf_getf(conf, "%.*ssecret.key", prefix, id_key));
    self->configured.token = g_strdup(drv_conf_getf(conf, "%.*ssession.token", prefix, id_key));
    take_alibaba_names(self, conf, "fs.s3.");
    if (list && !(self->configured.id && drv_conf_is_defined(conf, id_key)))
        return allow_providers(self, list, error);
    self->sources = USUAL_SOURCES;
    return TRUE;
}

DrvCredentials *drv_credentials_new(const DrvS3Settings *settings, DrvConf *conf, GError **error)
{
    DrvCredentials *self = g_new0(DrvCredentials, 1);
    g_autofree char *keystore_key = drv_s3_setting_key(settings, conf, "security.credential.provider.path");

    self->region = g_strdup(settings->region);
    self->is_oss = settings->is_oss;
    self->has_keystore =
        drv_conf_get(conf, "hadoop.security.credential.provider.path") || drv_conf_get(conf, keystore_key);
    if (!(self->is_oss ? configure_oss : configure_s3)(self, settings, conf, error))
        g_clear_pointer(&self, drv_credentials_free);
    return self;
}

void drv_credentials_free(DrvCredentials *self)
{
    drv_keys_clear(&self->configured);
    drv_keys_clear(&self->keys);
    g_free(self->region);
    g_free(self);
}

static gboolean take_static(const char *id, const char *secret, const char *token, const char *where, DrvKeys *keys,
                            GError **error)
{
    if (!id && !secret)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no keys");
    if (!id || !secret)
        return drv_fail(error, DRV_ERROR_DENIED, "%s has %s key", where,
                        id ? "an access key but no secret" : "a secret key but no access");
    *keys = (DrvKeys){g_strdup(id), g_strdup(secret), g_strdup(token), 0};
    return TRUE;
}

static gboolean take_profile(DrvKeys *keys, GError **error)
{
    static const char *const foreign[] = {"role_arn", "credential_process", "sso_session", "sso_start_url"};
    g_autoptr(GHashTable) profile = drv_aws_profile_load(error);

    for (gsize i = 0; profile && i < G_N_ELEMENTS(foreign); i++) {
        if (g_hash_table_contains(profile, foreign[i])) {
            drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the AWS profile uses %s, which drover does not support",
                          foreign[i]);
            return drv_hint(error, "run: eval \"$(aws configure export-credentials --format env)\"");
        }
    }
    return profile && take_static(g_hash_table_lookup(profile, "aws_access_key_id"),
                                  g_hash_table_lookup(profile, "aws_secret_access_key"),
                                  g_hash_table_lookup(profile, "aws_session_token"), "the AWS profile", keys, error);
}

static gboolean take(const DrvCredentials *self, Source source, DrvKeys *keys, GError **error)
{
    switch (source) {
    case FROM_CONF:
        return take_static(self->configured.id, self->configured.secret, self->configured.token,
                           self->is_oss ? "fs.oss.*" : "fs.s3a.*", keys, error);
    case FROM_ENVIRONMENT:
        return take_static(drv_aws_variable("AWS_ACCESS_KEY_ID"), drv_aws_variable("AWS_SECRET_ACCESS_KEY"),
                           drv_aws_variable("AWS_SESSION_TOKEN"), "the environment", keys, error);
    case FROM_PROFILE:
        return take_profile(keys, error);
    case FROM_WEB_IDENTITY:
        return drv_role_of_web_identity(self->region, keys, error);
    case FROM_CONTAINER:
        return drv_role_of_container(keys, error);
    case FROM_INSTANCE:
        return drv_role_of_instance(keys, error);
    case FROM_OSS_ENVIRONMENT:
        return take_static(drv_aws_variable("OSS_ACCESS_KEY_ID"), drv_aws_variable("OSS_ACCESS_KEY_SECRET"),
                           drv_aws_variable("OSS_SESSION_TOKEN") ?: drv_aws_variable("OSS_SECURITY_TOKEN"),
                           "the environment", keys, error);
    case FROM_ECS_INSTANCE:
        return drv_role_of_ecs_instance(keys, error);
    default:
        return TRUE;
    }
}

/* The mutex is held. */
static gboolean load(DrvCredentials *self, gint64 now, GError **error)
{
    for (Source source = FROM_CONF; source < SOURCE_COUNT; source++) {
        g_autoptr(GError) local = NULL;
        DrvKeys keys = {0};
        if (!(self->sources & BIT(source)))
            continue;
        if (take(self, source, &keys, &local)) {
            drv_keys_clear(&self->keys);
            self->keys = keys;
            self->sources = BIT(source);
            self->loaded = TRUE;
            self->renew_at =
                keys.expires ? MAX(keys.expires - RENEW_AHEAD, now + MAX((keys.expires - now) / 2, 1)) : G_MAXINT64;
            return TRUE;
        }
        if (!drv_error_is(local, DRV_ERROR_NOT_FOUND))
            return drv_propagate(error, &local);
    }
    drv_error_set(error, DRV_ERROR_DENIED, "no %s credentials were found%s%s", self->is_oss ? "OSS" : "S3",
                  self->sources == USUAL_SOURCES || self->is_oss ? "" : " where fs.s3a.aws.credentials.provider says",
                  self->has_keystore ? ", and Hadoop's credential stores are not supported yet" : "");
    if (self->is_oss)
        return drv_hint(
            error, "set OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET, or fs.oss.accessKeyId and fs.oss.accessKeySecret");
    return drv_hint(error,
                    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key and fs.s3a.secret.key");
}

gboolean drv_credentials_get(DrvCredentials *self, gint64 now, DrvKeys *keys, GError **error)
{
    g_autoptr(GError) local = NULL;

    DRV_GUARD(&self->mutex);
    if ((!self->loaded || now >= self->renew_at) && !load(self, now, &local)) {
        if (!self->loaded)
            return drv_propagate(error, &local);
        drv_debug("cannot renew the keys yet: %s",
                  local->message); /* the old ones serve until the store refuses them */
        self->renew_at = now + 5;
    }
    *keys = keys_copy(&self->keys);
    return TRUE;
}

static gboolean are_current(const DrvCredentials *self, const DrvKeys *keys)
{
    return g_strcmp0(self->keys.id, keys->id) == 0 && g_strcmp0(self->keys.token, keys->token) == 0;
}

gboolean drv_credentials_replace(DrvCredentials *self, gint64 now, const DrvKeys *keys)
{
    DRV_GUARD(&self->mutex);
    return !are_current(self, keys) || (load(self, now, NULL) && !are_current(self, keys));
}
