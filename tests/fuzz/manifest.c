/* One line, of a manifest and of a commit. Neither may name anything outside its directory. */
#include "fuzz.h"

#include "base/path.h"
#include "copy/commit/commit_line.h"
#include "jindo/manifest.h"

static void assert_inside(const char *path)
{
    g_autofree char *joined = g_strconcat("/root/", path, NULL), *resolved = drv_path_normalize(joined);

    g_assert(g_str_equal(joined, resolved));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(DrvManifestLine) listed = {0};
    g_auto(DrvCommitLine) committed = {0};

    if (text && drv_manifest_line_parse(&listed, text, NULL)) {
        assert_inside(listed.file.path);
        assert_inside(listed.file.output);
    }
    if (drv_commit_line_parse(&committed, (const char *)data, size, NULL))
        assert_inside(*committed.record.path ? committed.record.path : "the root");
    return 0;
}
