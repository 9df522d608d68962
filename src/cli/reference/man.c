#include "cli/reference/reference.h"

#include "storage/location/schemes.h"

static const char *const variables[][2] = {
    {"HADOOP_CONF_DIR, HBASE_CONF_DIR, HIVE_CONF_DIR", "The folders of the clusters' client configuration."},
    {"HADOOP_USER_NAME, HADOOP_PROXY_USER", "Whom to act as."},
    {"KRB5CCNAME, KRB5_CONFIG, HADOOP_TOKEN_FILE_LOCATION", "Credentials for a secure cluster."},
    {"AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_PROFILE, AWS_ENDPOINT_URL", "Keys and the address of S3."},
    {"OSS_ACCESS_KEY_ID, OSS_ACCESS_KEY_SECRET, OSS_ENDPOINT", "The same for OSS."},
    {"AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN, AZURE_CLIENT_ID, AZURE_TENANT_ID", "Credentials for Azure."},
    {"GOOGLE_APPLICATION_CREDENTIALS", "The key file for Google Cloud Storage."},
    {"SSL_CERT_FILE", "The certificate authorities, in place of the system's."},
    {"TMPDIR", "Where plans and parts go that outgrow --memory."},
};

/* Appends a line of plain text after `request`, which is roff. No text becomes a request or an escape. */
static void G_GNUC_PRINTF(3, 4) put(GString *page, const char *request, const char *format, ...)
{
    g_autoptr(GString) text = g_string_new(NULL);
    va_list values;

    va_start(values, format);
    g_string_vprintf(text, format, values);
    va_end(values);
    g_string_replace(text, "\\", "\\e", 0);
    g_string_replace(text, "-", "\\-", 0);
    g_string_replace(text, "'", "\\(aq", 0);
    g_string_replace(text, "\"", "\\(dq", 0);
    g_string_replace(text, "\n", "\n\\&", 0);
    g_string_append_printf(page, "%s\\&%s\n", request, text->str);
}

static GString *begin(const char *name, const char *summary)
{
    g_autofree char *title = g_ascii_strup(name, -1);
    GString *page = g_string_new(NULL);

    g_string_printf(page, ".TH %s 1 \"\" \"drover " DROVER_VERSION "\" \"drover manual\"\n.nh\n.ad l\n", title);
    put(page, ".SH NAME\n", "%s - %s", name, summary);
    return page;
}

char *drv_reference_overview(void)
{
    GString *page = begin("drover", "Move and back up Hadoop data, and verify every byte");
    const DrvCommand *command = NULL;

    put(page, ".SH SYNOPSIS\n.B drover\n", "COMMAND [OPTION]... [ARGUMENT]...");
    put(page, ".br\n.B drover\n", "--help | --version");
    g_autofree char *schemes = drv_schemes_describe(TRUE);
    put(page, ".SH DESCRIPTION\n",
        "drover copies files, HBase tables and Hive tables. It speaks each system's own protocol, and needs no JVM.\n"
        "Places are %s URLs, or paths.\n"
        "A run that was killed is finished by running the same command again.",
        schemes);
    g_string_append(page, ".SH COMMANDS\n");
    for (guint i = 0; (command = drv_reference_command(i)); i++) {
        g_autofree char *name = drv_reference_page_name(command);
        put(page, ".TP\n.B ", "%s", command->name);
        put(page, "", "%s. See %s(1).", command->summary, name);
    }
    g_string_append(page, ".SH ENVIRONMENT\n");
    for (gsize i = 0; i < G_N_ELEMENTS(variables); i++) {
        put(page, ".TP\n.B ", "%s", variables[i][0]);
        put(page, "", "%s", variables[i][1]);
    }
    put(page, ".SH SEE ALSO\n", "The manual, which starts at share/doc/drover/README.md under drover's prefix.");
    return g_string_free(page, FALSE);
}

static void put_option(GString *page, const DrvOption *option)
{
    const char letter[] = {'-', option->letter, ',', ' ', '\0'};
    g_autofree char *form = drv_option_form(option);

    put(page, ".TP\n.B ", "%s--%s", option->letter ? letter : "", form);
    put(page, "", "%s.%s", option->help, option->type == DRV_OPTION_LIST ? " It may be repeated." : "");
    if (option->default_value)
        put(page, "", "The default is %s.", option->default_value);
}

static void put_job(GString *page, const DrvCommand *command)
{
    put(page, ".SH LIBRARY\n", "With libdrover, this is drover_job_new(\"%s\").", command->name);
    for (DrvOptionTable row = command->options; *row; row++) {
        if (!(*row)->help)
            put(page, "", "Set the operand \"%s\"%s.", (*row)->name,
                (*row)->type == DRV_OPTION_LIST ? " once for each word" : "");
    }
}

char *drv_reference_page(const DrvCommand *command)
{
    g_autofree char *name = drv_reference_page_name(command);
    g_autoptr(GPtrArray) options = drv_reference_options(command);
    g_auto(GStrv) verbs = drv_reference_verbs(command);
    GString *page = begin(name, command->summary);

    put(page, ".SH SYNOPSIS\n.B ", "drover %s", command->name);
    put(page, "", "[OPTION]... %s", command->operands);
    put(page, ".SH DESCRIPTION\n", "%s.\n%s", command->summary, command->details);
    for (const char *const *spelling = command->spellings; spelling && *spelling; spelling++)
        put(page, spelling == command->spellings ? ".PP\nIt is also spelt:\n.br\n" : ".br\n", "drover %s", *spelling);
    g_string_append(page, ".SH OPTIONS\n");
    for (guint i = 0; i < options->len; i++)
        put_option(page, options->pdata[i]);
    for (char **verb = verbs; *verb; verb++)
        put(page, verb == verbs ? ".SH VERBS\n" : ".br\n", "%s", *verb);
    put(page, ".SH EXIT STATUS\n", "%s.", drv_command_dialect(command)->exit_codes);
    put_job(page, command);
    put(page, ".SH SEE ALSO\n", "drover(1)");
    return g_string_free(page, FALSE);
}
