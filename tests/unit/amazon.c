/* Where requests to Amazon would go. Opening a bucket contacts nothing. */
#include "storage/object/s3/s3.h"

#include <glib/gstdio.h>

#define ARN "fs.s3a.bucket.b.accesspoint.arn=arn:aws:s3:eu-west-1:12:accesspoint/p"

static void assert_host(const char *definitions, const char *expected)
{
    g_autoptr(DrvConf) conf = drv_conf_new();
    g_auto(GStrv) words = g_strsplit(definitions, " ", -1);
    g_autoptr(GError) error = NULL;

    for (char **word = words; *word; word++)
        g_assert_true(drv_conf_define(conf, *word, NULL));
    g_autoptr(DrvStorage) storage = drv_bucket_new(&drv_s3_provider, "s3", "b", conf, &error);
    g_assert_no_error(error);
    g_autofree char *host = drv_s3_provider.host((DrvBucket *)storage, ((DrvBucket *)storage)->region);
    g_assert_cmpstr(host, ==, expected);
}

static void hosts(void)
{
    assert_host("", "b.s3.us-east-1.amazonaws.com");
    assert_host("fs.s3a.endpoint.region=cn-north-1", "b.s3.cn-north-1.amazonaws.com.cn");
    assert_host("fs.s3a.endpoint.fips=true fs.s3a.endpoint=s3.amazonaws.com", "b.s3-fips.us-east-1.amazonaws.com");
    assert_host(ARN " fs.s3a.endpoint=s3.us-west-2.amazonaws.com", "p-12.s3-accesspoint.eu-west-1.amazonaws.com");
    assert_host(ARN " fs.s3a.endpoint.fips=true", "p-12.s3-accesspoint-fips.eu-west-1.amazonaws.com");
}

static void services(void)
{
    static const char config[] = "[profile lab]\r\nservices = ours\r\nendpoint_url = http://all.test\r\n\r\n"
                                 "[services ours]\r\ns3 =\r\n  endpoint_url = http://s3.test\r\n"
                                 "sso_oidc =\r\n  endpoint_url = http://oidc.test\r\n";
    g_autoptr(GHashTable) profile = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    g_assert_true(g_file_set_contents("config", config, -1, NULL));
    assert_host("fs.s3a.auth.profile.name=lab", "s3.test");
    g_unlink("config");
    g_assert_true(drv_aws_profile_parse(config, "profile", "lab", profile));
    g_assert_true(drv_aws_profile_parse(config, "services", "ours", profile));
    g_assert_cmpstr(drv_aws_endpoint(profile, "sso-oidc"), ==, "http://oidc.test");
    g_assert_cmpstr(drv_aws_endpoint(profile, "sts"), ==, "http://all.test");
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_unsetenv("AWS_ENDPOINT_URL");
    g_setenv("AWS_REGION", "us-east-1", TRUE);
    g_setenv("AWS_CONFIG_FILE", "config", TRUE);
    g_test_add_func("/s3/fips-and-access-points-have-their-hosts", hosts);
    g_test_add_func("/s3/a-profiles-services-give-the-endpoints", services);
    return g_test_run();
}
