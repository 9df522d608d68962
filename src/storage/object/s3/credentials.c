/* Where the keys for S3 come from, and in which order. */
#include "storage/object/s3/s3.h"

#include "base/context.h"
#include "base/self.h"
#include "base/subprocess.h"

#define MAX_CHAIN 8 /* of profiles that name a source_profile */
#define ROLE "assumed.role."

static gboolean from_environment(G_GNUC_UNUSED const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    return drv_keys_set(keys, drv_variable("AWS_ACCESS_KEY_ID"), drv_variable("AWS_SECRET_ACCESS_KEY"),
                        drv_variable("AWS_SESSION_TOKEN"), "the environment", error);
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

static gboolean from_web_identity(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const DrvAwsRole role = {.arn = drv_variable("AWS_ROLE_ARN"),
                             .session_name = drv_variable("AWS_ROLE_SESSION_NAME")};
    const char *token_file = drv_variable("AWS_WEB_IDENTITY_TOKEN_FILE");

    if (!role.arn || !token_file)
        return drv_fail(error, DRV_ERROR_NOT_FOUND, "no web identity");
    return drv_aws_assume_role(bucket, &role, NULL, token_file, keys, error);
}

static gboolean from_process(const char *line, DrvKeys *keys, GError **error)
{
    g_auto(GStrv) environment = drv_self_host_environ(), words = NULL;
    g_autofree char *output = NULL;

    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        return drv_fail(error, DRV_ERROR_DENIED, "the credential_process of the AWS profile is not a command line");
    if (drv_subprocess_run(words, environment, "", &output, error) && drv_keys_parse_json(output, keys, error))
        return TRUE;
    if (!drv_error_is(*error,
                      DRV_ERROR_CANCELLED)) /* a program that is missing must not pass the turn to another identity */
        drv_error_recode(error, DRV_ERROR_DENIED);
    return drv_prefix(error, "the credential_process of the AWS profile failed: ");
}

/* A role that is configured is never passed over for want of the keys to assume it with. */
static gboolean fail_without_base(const char *arn, GError **error)
{
    if (drv_error_is(*error, DRV_ERROR_NOT_FOUND))
        drv_error_recode(error, DRV_ERROR_DENIED);
    return drv_prefix(error, "cannot get the keys with which to assume the role %s: ", arn);
}

static gboolean from_profile_keys(GHashTable *profile, DrvKeys *keys, GError **error)
{
    return drv_keys_set(keys, g_hash_table_lookup(profile, "aws-access-key-id"),
                        g_hash_table_lookup(profile, "aws-secret-access-key"),
                        g_hash_table_lookup(profile, "aws-session-token"), "the AWS profile", error);
}

static gboolean from_named_profile(const DrvBucket *bucket, const char *name, guint depth, DrvKeys *keys,
                                   GError **error);

static gboolean base_of_profile(const DrvBucket *bucket, GHashTable *profile, guint depth, DrvKeys *keys,
                                GError **error)
{
    const char *other = g_hash_table_lookup(profile, "source-profile"),
               *source = g_hash_table_lookup(profile, "credential-source") ?: "";

    if (other && depth == MAX_CHAIN)
        return drv_fail(error, DRV_ERROR_DENIED, "source_profile leads in a circle, or through more than %d profiles",
                        MAX_CHAIN);
    if (other)
        return from_named_profile(bucket, other, depth + 1, keys, error);
    if (g_ascii_strcasecmp(source, "Environment") == 0)
        return from_environment(bucket, keys, error);
    if (g_ascii_strcasecmp(source, "Ec2InstanceMetadata") == 0)
        return from_instance(bucket, keys, error);
    if (g_ascii_strcasecmp(source, "EcsContainer") == 0)
        return drv_s3_keys_from_container(bucket, keys, error);
    return drv_fail(error, DRV_ERROR_DENIED,
                    "the profile needs a source_profile, or a credential_source of Environment, Ec2InstanceMetadata or "
                    "EcsContainer");
}

static gboolean from_profile_role(const DrvBucket *bucket, GHashTable *profile, guint depth, DrvKeys *keys,
                                  GError **error)
{
    const DrvAwsRole role = {.arn = g_hash_table_lookup(profile, "role-arn"),
                             .session_name = g_hash_table_lookup(profile, "role-session-name"),
                             .external_id = g_hash_table_lookup(profile, "external-id"),
                             .seconds = g_hash_table_lookup(profile, "duration-seconds")};
    const char *token_file = g_hash_table_lookup(profile, "web-identity-token-file");
    g_auto(DrvSigner) base = {0};

    if (g_hash_table_contains(profile, "mfa-serial")) {
        drv_error_set(error, DRV_ERROR_UNSUPPORTED, "the AWS profile has mfa_serial, and drover cannot ask for a code");
        return drv_hint(error, "run: eval \"$(aws configure export-credentials --format env)\"");
    }
    if (!token_file && !base_of_profile(bucket, profile, depth, &base.keys, error))
        return depth == 0 || drv_error_is(*error, DRV_ERROR_NOT_FOUND) ? fail_without_base(role.arn, error) : FALSE;
    return drv_aws_assume_role(bucket, &role, token_file ? NULL : &base.keys, token_file, keys, error);
}

/* In the AWS CLI's order. A source profile's own keys come before its role, so a profile can be its own source. */
static gboolean from_named_profile(const DrvBucket *bucket, const char *name, guint depth, DrvKeys *keys,
                                   GError **error)
{
    g_autoptr(GHashTable) profile = drv_aws_profile_load(bucket, name, error);

    if (!profile)
        return FALSE;
    gboolean has_keys = g_hash_table_contains(profile, "aws-access-key-id");
    if (has_keys && depth > 0)
        return from_profile_keys(profile, keys, error);
    if (g_hash_table_contains(profile, "role-arn"))
        return from_profile_role(bucket, profile, depth, keys, error);
    if (g_hash_table_contains(profile, "sso-session") || g_hash_table_contains(profile, "sso-start-url"))
        return drv_aws_keys_from_sso(profile, keys, error);
    if (!has_keys && g_hash_table_contains(profile, "credential-process"))
        return from_process(g_hash_table_lookup(profile, "credential-process"), keys, error);
    return from_profile_keys(profile, keys, error);
}

static gboolean from_profile(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    return from_named_profile(bucket, NULL, 0, keys, error);
}

static gboolean from_assumed_role(const DrvBucket *bucket, DrvKeys *keys, GError **error)
{
    const DrvAwsRole role = {drv_bucket_option(bucket, ROLE "arn"),
                             drv_bucket_option(bucket, ROLE "session.name"),
                             drv_bucket_option(bucket, ROLE "external.id"),
                             drv_bucket_option(bucket, ROLE "session.duration"),
                             drv_bucket_option(bucket, ROLE "policy"),
                             drv_bucket_option(bucket, ROLE "sts.endpoint"),
                             drv_bucket_option(bucket, ROLE "sts.endpoint.region")};
    const DrvKeySource *sources = bucket->credentials.role_sources;
    g_auto(DrvSigner) base = {0};

    if (!drv_keys_from_first(bucket, &sources, &base.keys, error))
        return fail_without_base(role.arn, error);
    return drv_aws_assume_role(bucket, &role, &base.keys, NULL, keys, error);
}

#define SDK_CHAIN from_environment, from_web_identity, from_profile, drv_s3_keys_from_container, from_instance

/* What a list of credentials providers may name, without the package. */
static const struct {
    const char *class_name;
    DrvKeySource sources[7];
} providers[] = {
    {"SimpleAWSCredentialsProvider", {drv_keys_from_configuration}},
    {"TemporaryAWSCredentialsProvider", {drv_keys_from_configuration}},
    {"AssumedRoleCredentialProvider", {from_assumed_role}},
    {"EnvironmentVariableCredentialsProvider", {from_environment}},
    {"ProfileCredentialsProvider", {from_profile}},
    {"ProfileAWSCredentialsProvider", {from_profile}},
    {"WebIdentityTokenCredentialsProvider", {from_web_identity}},
    {"WebIdentityTokenFileCredentialsProvider", {from_web_identity}},
    {"ContainerCredentialsProvider", {drv_s3_keys_from_container}},
    {"InstanceProfileCredentialsProvider", {from_instance}},
    {"IAMInstanceCredentialsProvider", {drv_s3_keys_from_container, from_instance}},
    {"EC2ContainerCredentialsProviderWrapper", {drv_s3_keys_from_container, from_instance}},
    {"DefaultAWSCredentialsProviderChain", {SDK_CHAIN, drv_keys_from_configuration}},
    {"DefaultCredentialsProvider", {SDK_CHAIN, drv_keys_from_configuration}},
    {"AnonymousAWSCredentialsProvider", {anonymous}},
    {"AnonymousCredentialsProvider", {anonymous}},
};

/* Where `source` is in the list, or else its end. Each is there once, so they all fit. */
static DrvKeySource *find_source(DrvKeySource *sources, DrvKeySource source)
{
    while (*sources && *sources != source)
        sources++;
    return sources;
}

static gboolean parse_providers(const char *list, const char *key, DrvKeySource *sources, GError **error)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t\r\n", -1);

    for (char **name = names; *name; name++) {
        gsize i = 0;
        if (!**name)
            continue;
        while (i < G_N_ELEMENTS(providers) && !g_str_equal(providers[i].class_name, drv_class_name(*name)))
            i++;
        if (i == G_N_ELEMENTS(providers))
            return drv_credentials_refuse_class(*name, key, error);
        for (const DrvKeySource *source = providers[i].sources; *source; source++)
            *find_source(sources, *source) = *source;
    }
    return TRUE;
}

static gboolean configure_role(DrvBucket *bucket, GError **error)
{
    static const char *const names[] = {ROLE "arn",    ROLE "session.name", ROLE "external.id",
                                        ROLE "policy", ROLE "sts.endpoint", ROLE "sts.endpoint.region"};
    const char *key = drv_bucket_key(bucket, ROLE "credentials.provider");
    gint64 duration = drv_conf_get_duration(bucket->base.conf, drv_bucket_key(bucket, ROLE "session.duration"),
                                            DRV_SECOND, 3600 * DRV_SECOND);
    g_autofree char *seconds = g_strdup_printf("%" G_GINT64_FORMAT, duration / DRV_SECOND);
    DrvKeySource *sources = bucket->credentials.role_sources;

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
        drv_bucket_set_option(bucket, names[i], drv_bucket_setting(bucket, names[i]));
    drv_bucket_set_option(bucket, ROLE "session.duration", seconds);
    if (!drv_bucket_option(bucket, ROLE "arn"))
        return drv_fail(error, DRV_ERROR_USAGE, "AssumedRoleCredentialProvider needs fs.s3a." ROLE "arn");
    const char *list =
        drv_bucket_value(bucket, key) ?: "SimpleAWSCredentialsProvider,EnvironmentVariableCredentialsProvider";
    if (!parse_providers(list, key, sources, error))
        return FALSE;
    return !*find_source(sources, from_assumed_role) ||
           drv_fail(error, DRV_ERROR_USAGE, "%s cannot name AssumedRoleCredentialProvider itself", key);
}

gboolean drv_s3_choose_key_sources(DrvBucket *bucket, GError **error)
{
    static const DrvKeySource usual[] = {drv_keys_from_configuration, SDK_CHAIN};
    DrvCredentials *self = &bucket->credentials;
    DrvConf *conf = bucket->base.conf;
    const char *id_key = drv_bucket_key(bucket, "access.key"),
               *list_key = drv_bucket_key(bucket, "aws.credentials.provider");
    const char *list = drv_bucket_value(bucket, list_key);
    g_autofree char *prefix = g_strndup(id_key, strlen(id_key) - strlen("access.key")); /* the three belong together */

    drv_credentials_read_keys(bucket, prefix, (const char *const[]){"access.key", "secret.key", "session.token"});
    drv_credentials_read_keys(bucket, "fs.s3.", DRV_JINDO_KEY_NAMES);
    /* Keys on the command line replace a list in the files, but not a role: it is then assumed with them. */
    gboolean are_given =
        self->configured.id && drv_conf_is_defined(conf, id_key) && !drv_conf_is_defined(conf, list_key);
    if (!list || (are_given && !strstr(list, "AssumedRoleCredentialProvider"))) {
        memcpy(self->sources, usual, sizeof usual);
        return TRUE;
    }
    self->chosen_by = list_key;
    if (!parse_providers(list, list_key, self->sources, error))
        return FALSE;
    return !*find_source(self->sources, from_assumed_role) || configure_role(bucket, error);
}
