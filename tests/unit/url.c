#include "storage/location/url.h"

static void authority_may_name_a_container(void)
{
    g_auto(DrvUrl) url = {0};

    g_assert_true(drv_url_parse(&url, "abfs://logs@account.dfs.test/a@b", NULL));
    g_assert_cmpstr(url.authority, ==, "logs@account.dfs.test");
    g_assert_cmpstr(url.path, ==, "/a@b");
}

static void secret_is_refused_and_not_repeated(void)
{
    static const char *const texts[] = {"s3a://id:hush@bucket/a", "s3a://id:hush/more@bucket/a"};

    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_auto(DrvUrl) url = {0};
        g_autoptr(GError) error = NULL;
        g_assert_false(drv_url_parse(&url, texts[i], &error));
        g_assert_null(strstr(error->message, "hush"));
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/url/an-authority-may-name-a-container", authority_may_name_a_container);
    g_test_add_func("/url/a-secret-is-refused-and-not-repeated", secret_is_refused_and_not_repeated);
    return g_test_run();
}
