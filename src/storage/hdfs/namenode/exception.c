#include "storage/hdfs/namenode/exception.h"

#include "base/error.h"

#define MAX_TEXT 400
#define MAX_STOCK_TEXT 20000

typedef struct {
    const char *class_name;
    const char *mentions; /* NULL: any text */
    DrvErrorCode code;
    DrvRetryAction action;
    const char *cause; /* in place of the server's words; NULL keeps them */
    const char *hint;
} Rule;

#define QUOTA_HINT                                                                                                     \
    "raise the quota (hdfs dfsadmin -setQuota or -setSpaceQuota) or free some space, then run the same command again"

static const Rule rules[] = {
    {"StandbyException", NULL, DRV_ERROR_TRANSIENT, DRV_ACTION_FAIL_OVER, "it is on standby", NULL},
    {"ObserverRetryOnActiveException", NULL, DRV_ERROR_TRANSIENT, DRV_ACTION_FAIL_OVER, "it is an observer", NULL},
    {"RetriableException", NULL, DRV_ERROR_TRANSIENT, DRV_ACTION_RETRY_CALL, NULL, NULL},
    {"NotReplicatedYetException", NULL, DRV_ERROR_TRANSIENT, DRV_ACTION_RETRY_CALL, NULL, NULL},
    {"SafeModeException", "turned off automatically", DRV_ERROR_TRANSIENT, DRV_ACTION_RETRY_CALL,
     "the NameNode is starting, in safe mode", NULL},
    {"SafeModeException", NULL, DRV_ERROR_UNREACHABLE, DRV_ACTION_FAIL_CALL, "the NameNode is in safe mode",
     "when the administrator has run hdfs dfsadmin -safemode leave, run the same command again"},
    {"FileNotFoundException", NULL, DRV_ERROR_NOT_FOUND, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"FileAlreadyExistsException", NULL, DRV_ERROR_EXISTS, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"PathIsNotEmptyDirectoryException", NULL, DRV_ERROR_EXISTS, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"IOException", "is non empty", DRV_ERROR_EXISTS, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"IOException", "encryption zone", DRV_ERROR_UNSUPPORTED, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"AlreadyBeingCreatedException", NULL, DRV_ERROR_LOCKED, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"RecoveryInProgressException", NULL, DRV_ERROR_TRANSIENT, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"LeaseExpiredException", NULL, DRV_ERROR_LOCKED, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"AccessControlException", "SIMPLE authentication is not enabled", DRV_ERROR_UNREACHABLE, DRV_ACTION_FAIL_CALL,
     "the cluster requires Kerberos", "point HADOOP_CONF_DIR at the cluster's configuration, and run kinit"},
    {"InvalidToken", NULL, DRV_ERROR_UNREACHABLE, DRV_ACTION_FAIL_CALL,
     "the NameNode does not accept the delegation token", "it has expired or was cancelled; fetch another"},
    {"AuthorizationException", "impersonate", DRV_ERROR_UNREACHABLE, DRV_ACTION_FAIL_CALL, NULL,
     "unset HADOOP_PROXY_USER, or ask the administrator for hadoop.proxyuser.*"},
    {"AccessControlException", "is not a directory", DRV_ERROR_NOT_A_DIRECTORY, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"ParentNotDirectoryException", NULL, DRV_ERROR_NOT_A_DIRECTORY, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"AccessControlException", NULL, DRV_ERROR_DENIED, DRV_ACTION_FAIL_CALL, NULL,
     "grant that access, or act as a user who has it (HADOOP_USER_NAME, or kinit)"},
    {"AuthorizationException", NULL, DRV_ERROR_DENIED, DRV_ACTION_FAIL_CALL, NULL,
     "ask the administrator to admit this user in hadoop-policy.xml"},
    {"DSQuotaExceededException", NULL, DRV_ERROR_NO_SPACE, DRV_ACTION_FAIL_CALL, NULL, QUOTA_HINT},
    {"NSQuotaExceededException", NULL, DRV_ERROR_NO_SPACE, DRV_ACTION_FAIL_CALL, NULL, QUOTA_HINT},
    {"QuotaByStorageTypeExceededException", NULL, DRV_ERROR_NO_SPACE, DRV_ACTION_FAIL_CALL, NULL, QUOTA_HINT},
    {"IOException", "could only be ", DRV_ERROR_TRANSIENT, DRV_ACTION_FAIL_CALL, NULL,
     "check that enough DataNodes are up and have free space (hdfs dfsadmin -report)"},
    {"InvalidPathException", NULL, DRV_ERROR_FAILED, DRV_ACTION_FAIL_CALL, NULL, "HDFS allows no colon in a name"},
    {"RpcNoSuchMethodException", NULL, DRV_ERROR_UNSUPPORTED, DRV_ACTION_FAIL_CALL, NULL, NULL},
    {"RpcNoSuchProtocolException", NULL, DRV_ERROR_UNREACHABLE, DRV_ACTION_FAIL_CALL, "the server is not a NameNode",
     "use the NameNode's RPC address, as in fs.defaultFS"},
};

DrvRetryAction drv_hdfs_translate(const DrvRemoteException *exception, GError **error)
{
    const char *dot = strrchr(exception->class_name, '.');
    const char *class_name = dot ? dot + 1 : exception->class_name;
    const char *trace = strstr(exception->text, "\n\tat ");
    gsize length = trace ? (gsize)(trace - exception->text) : strlen(exception->text);
    g_autofree char *text = g_strstrip(g_strndup(exception->text, MIN(length, MAX_TEXT)));
    int first_line = (int)MIN(strcspn(exception->text, "\n"), MAX_STOCK_TEXT);

    for (const Rule *rule = rules; rule < rules + G_N_ELEMENTS(rules); rule++) {
        if (g_str_equal(class_name, rule->class_name) && (!rule->mentions || strstr(exception->text, rule->mentions))) {
            drv_error_set(error, rule->code, "%s", rule->cause ?: text);
            drv_error_set_stock_text(error, "%.*s", first_line, exception->text);
            if (rule->hint)
                drv_error_set_hint(error, "%s", rule->hint);
            return rule->action;
        }
    }
    drv_error_set(error, DRV_ERROR_FAILED, "%s (%s)", text, class_name);
    drv_error_set_stock_text(error, "%.*s", first_line, exception->text);
    return DRV_ACTION_FAIL_CALL;
}
