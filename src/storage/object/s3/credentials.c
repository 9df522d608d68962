/* Where the keys for S3 come from. */
#include "storage/object/s3/s3.h"

typedef enum {
    FROM_CONF,
    FROM_ENVIRONMENT,
    FROM_PROFILE,
    FROM_WEB_IDENTITY,
    FROM_CONTAINER,
    FROM_INSTANCE,
    ANONYMOUS
} Source;
#define BIT(source) (1U << (source))
#define USUAL_SOURCES (BIT(ANONYMOUS) - 1)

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

static gboolean from_environment(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    return drv_keys_set(keys, drv_variable("AWS_ACCESS_KEY_ID"), drv_variable("AWS_SECRET_ACCESS_KEY"),
                        drv_variable("AWS_SESSION_TOKEN"), "the environment", error);
}

static gboolean from_profile(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    static const char *const foreign[] = {"role_arn", "credential_process", "sso_session", "sso_start_url"};
    g_autoptr(GHashTable) profile = drv_aws_profile_load(error);

    for (gsize i = 0; profile && i < G_N_ELEMENTS(foreign); i++) {
        g_autofree char *key = g_strdelimit(g_strdup(foreign[i]), "_", '-');
        if (g_hash_table_contains(profile, key)) {
            drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the AWS profile uses %s, which drover does not support",
                          foreign[i]);
            return drv_hint(error, "run: eval \"$(aws configure export-credentials --format env)\"");
        }
    }
    return profile && drv_keys_set(keys, g_hash_table_lookup(profile, "aws-access-key-id"),
                                   g_hash_table_lookup(profile, "aws-secret-access-key"),
                                   g_hash_table_lookup(profile, "aws-session-token"), "the AWS profile", error);
}

static gboolean from_instance(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    static const DrvMetadataService ec2 = {"http://169.254.169.254", "AWS_EC2_METADATA_SERVICE_ENDPOINT",
                                           "AWS_EC2_METADATA_DISABLED", "meta-data/iam/security-credentials/",
                                           "x-aws-ec2-metadata-token"};

    return drv_keys_from_instance(&ec2, keys, error);
}

static gboolean anonymous(G_GNUC_UNUSED const DrvBucket *bucket, G_GNUC_UNUSED DrvKeys *keys,
                          G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static gboolean parse_providers(const char *list, guint *sources, GError **error)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t\r\n", -1);

    *sources = 0;
    for (char **name = names; *name; name++) {
        gsize i = 0;
        while (i < G_N_ELEMENTS(providers) && !g_str_equal(providers[i].class_name, drv_class_name(*name)))
            i++;
        if (i < G_N_ELEMENTS(providers))
            *sources |= providers[i].sources;
        else if (**name)
            return drv_credentials_refuse_class(*name, "fs.s3a.aws.credentials.provider", error);
    }
    return TRUE;
}

gboolean drv_s3_choose_key_sources(DrvBucket *bucket, GError **error)
{
    static const DrvKeySource all[] = {
        drv_keys_from_configuration, from_environment, from_profile, drv_s3_keys_from_web_identity,
        drv_s3_keys_from_container,  from_instance,    anonymous};
    DrvCredentials *self = &bucket->credentials;
    DrvConf *conf = bucket->base.conf;
    const char *id_key = drv_bucket_key(bucket, "access.key"),
               *list = drv_bucket_setting(bucket, "aws.credentials.provider");
    int prefix = (int)(strlen(id_key) - strlen("access.key")); /* the three belong together */
    guint sources = USUAL_SOURCES, count = 0;

    self->configured.id = g_strdup(drv_conf_get(conf, id_key));
    self->configured.secret = g_strdup(drv_conf_getf(conf, "%.*ssecret.key", prefix, id_key));
    self->configured.token = g_strdup(drv_conf_getf(conf, "%.*ssession.token", prefix, id_key));
    drv_credentials_read_jindo_keys(bucket, "fs.s3.");
    gboolean are_given = self->configured.id && drv_conf_is_defined(conf, id_key);
    if (list && !are_given && !parse_providers(list, &sources, error))
        return FALSE;
    self->chosen_by = sources == USUAL_SOURCES ? NULL : "fs.s3a.aws.credentials.provider";
    for (Source source = FROM_CONF; source <= ANONYMOUS; source++) {
        if (sources & BIT(source))
            self->sources[count++] = all[source];
    }
    return TRUE;
}
