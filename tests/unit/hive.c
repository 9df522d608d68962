/* The rules by which Hive chooses directories, the Thrift codec, and who may read a copy. */
#include "hive/model/acid.h"
#include "hive/model/filesystem.h"
#include "hive/model/access_limit.h"
#include "hive/migrate/metadata/view.h"

/* The names that a reader uses, of those in `listing`. */
static void assert_reads(const char *listing, const DrvHiveSnapshot *snapshot, const char *expected)
{
    g_auto(GStrv) names = g_strsplit(listing, " ", 0);
    g_autoptr(GPtrArray) parsed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) read = g_string_new(NULL);

    for (char **name = names; *name; name++) {
        g_ptr_array_add(parsed, g_new(DrvAcidName, 1));
        g_assert_true(drv_acid_parse(parsed->pdata[parsed->len - 1], *name, TRUE));
    }
    gboolean has_history = drv_acid_classify(parsed, snapshot);
    for (guint i = 0; i < parsed->len; i++) {
        if (((DrvAcidName *)parsed->pdata[i])->verdict == DRV_ACID_READ)
            g_string_append_printf(read, "%s%s", read->len ? " " : "", names[i]);
    }
    g_assert_cmpstr(has_history ? read->str : NULL, ==, expected);
}

static void compactions_replace_what_they_cover(void)
{
    const DrvHiveSnapshot all = {.transactions.high = 50, .writes.high = 9};

    assert_reads("000000_0 delta_1_1_0 base_2_v7 delta_3_3_0", &all, "base_2_v7 delta_3_3_0");
    assert_reads("delta_1_1_0 delta_2_2_0 delta_1_2_v7 delete_delta_1_2_v7", &all, "delta_1_2_v7 delete_delta_1_2_v7");
    assert_reads("delta_1_1_0 delete_delta_1_1_1 delta_1_1_2", &all, "delta_1_1_0 delete_delta_1_1_1 delta_1_1_2");
    assert_reads("delta_1_1_0 base_1_v51 delta_10_10_0", &all, "delta_1_1_0");
}

static void open_and_aborted_writes_are_not_read(void)
{
    g_auto(DrvHiveSnapshot) snapshot = {.transactions.high = 50, .writes.high = 4};

    drv_ids_add(&snapshot.writes.open, 2);
    drv_ids_add(&snapshot.writes.aborted, 3);
    assert_reads("delta_1_1_0 delta_2_2_0 base_3 delta_4_4_0", &snapshot, "delta_1_1_0 delta_4_4_0");
    assert_reads("base_4_v9", &snapshot, NULL);
}

static void unknown_fields_survive_and_every_cut_is_refused(void)
{
    g_autoptr(DrvThrift) value =
        drv_thrift_pack("1s 900l 901o", "t", G_MININT64, drv_thrift_list_of(drv_thrift_pack("7b", TRUE)));
    g_autoptr(GByteArray) bytes = g_byte_array_new(), again = g_byte_array_new();

    drv_thrift_encode(value, bytes);
    for (guint length = 0; length <= bytes->len; length++) {
        g_autofree guint8 *part = g_memdup2(bytes->data, length);
        DrvThriftInput input = {drv_thrift_read_bytes, &(DrvInput){part, length}, G_MAXSIZE};
        g_autoptr(DrvThrift) parsed = drv_thrift_decode(&input, DRV_THRIFT_STRUCT, NULL);
        g_assert_true((parsed != NULL) == (length == bytes->len));
        if (parsed)
            drv_thrift_encode(parsed, again);
    }
    g_assert_cmpmem(again->data, again->len, bytes->data, bytes->len);
}

static void a_view_is_renamed_outside_its_strings(void)
{
    g_autofree char *text = drv_view_rename_database("SELECT `a`.`id`, '`a`.`t`' FROM `a`.`t` `a`", "a", "b`",
                                                     (const char *const[]){"t", NULL});

    g_assert_cmpstr(text, ==, "SELECT `a`.`id`, '`a`.`t`' FROM `b```.`t` `a`");
}

static void a_view_calls_the_renamed_databases_functions(void)
{
    g_autofree char *text =
        drv_view_rename_database("SELECT a.f(1), `a.f`(2), `a`.`f`(3), A.F (4), ba.f(5), a.f, 'a.f(6)'", "a", "b",
                                 (const char *const[]){"f", NULL});

    g_assert_cmpstr(text, ==, "SELECT b.f(1), `b.f`(2), `b`.`f`(3), b.F (4), ba.f(5), a.f, 'a.f(6)'");
}

static void a_limit_gives_a_stranger_only_what_everyone_has(void)
{
    g_autoptr(DrvAccessLimit) denying = drv_limit_parse("user:own:rwx,user:bob:---,group:staff:r-x,other::r-x");
    g_autoptr(DrvAccessLimit) file = drv_limit_parse("user:own:rw-,group:staff:r--,other::r--");
    g_autoptr(DrvAccessLimit) directory = drv_limit_parse("user:root:rwx,group:staff:r-x,other::---");

    g_assert_cmpuint(drv_limit_rights(denying, DRV_ACL_OTHER, NULL), ==, 0);
    g_assert_cmpuint(drv_limit_rights(denying, DRV_ACL_GROUP, "staff"), ==, 0);
    g_assert_cmpuint(drv_limit_rights(file, DRV_ACL_GROUP, "hadoop"), ==, 4);
    drv_limit_require(&file, directory, 1);
    g_assert_cmpuint(drv_limit_rights(file, DRV_ACL_GROUP, "staff"), ==, 4);
    g_assert_cmpuint(drv_limit_rights(file, DRV_ACL_GROUP, "hadoop"), ==, 0);
}

static void a_location_has_one_spelling_and_shows_no_secret(void)
{
    g_autofree char *url = drv_url_normalize("ABFS://box@account//a/./b/"),
                    *shown = drv_url_without_secret("s3n://KEY:se/cret@bucket/t");

    g_assert_cmpstr(url, ==, "abfs://box@account/a/b");
    g_assert_cmpstr(drv_url_below("abfs://box@account/", url), ==, "a/b");
    g_assert_null(drv_url_below("hdfs://nn/t", "hdfs://nn/t2"));
    g_assert_cmpstr(shown, ==, "s3n://bucket/t");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/acid/compactions-replace-what-they-cover", compactions_replace_what_they_cover);
    g_test_add_func("/acid/open-and-aborted-writes-are-not-read", open_and_aborted_writes_are_not_read);
    g_test_add_func("/thrift/unknown-fields-survive-and-every-cut-is-refused",
                    unknown_fields_survive_and_every_cut_is_refused);
    g_test_add_func("/view/is-renamed-outside-its-strings", a_view_is_renamed_outside_its_strings);
    g_test_add_func("/view/calls-the-renamed-databases-functions", a_view_calls_the_renamed_databases_functions);
    g_test_add_func("/limit/gives-a-stranger-only-what-everyone-has", a_limit_gives_a_stranger_only_what_everyone_has);
    g_test_add_func("/location/has-one-spelling-and-shows-no-secret", a_location_has_one_spelling_and_shows_no_secret);
    return g_test_run();
}
