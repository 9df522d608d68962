import java.lang.reflect.*;
import java.util.*;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.security.HiveAuthenticationProvider;
import org.apache.hadoop.hive.ql.security.authorization.plugin.*;
import org.apache.hadoop.hive.ql.security.authorization.plugin.sqlstd.SQLStdHiveAuthorizerFactory;

/** Hive's default authorizer, with policies as Ranger gives them. A session that sets lab.masked.table reads that table
 * with the column "name" masked, or with lab.row.filter if that is set too. */
public class HiveMasking extends SQLStdHiveAuthorizerFactory {
  static List<HivePrivilegeObject> apply(HiveConf conf, List<HivePrivilegeObject> tables) {
    List<HivePrivilegeObject> changed = new ArrayList<>();
    for (HivePrivilegeObject table : tables) {
      if (table.getObjectName().equals(conf.get("lab.masked.table"))) {
        String filter = conf.get("lab.row.filter");
        List<String> cells = new ArrayList<>(table.getColumns());
        cells.replaceAll(column -> filter == null && column.equals("name") ? "mask(name)" : column);
        table.setCellValueTransformers(cells);
        table.setRowFilterExpression(filter);
        changed.add(table);
      }
    }
    return changed;
  }

  @Override
  @SuppressWarnings("unchecked")
  public HiveAuthorizer createHiveAuthorizer(HiveMetastoreClientFactory clients, HiveConf conf,
      HiveAuthenticationProvider authenticator, HiveAuthzSessionContext context) throws HiveAuthzPluginException {
    HiveAuthorizer plain = super.createHiveAuthorizer(clients, conf, authenticator, context);
    InvocationHandler handler = (self, method, arguments) -> {
      if (method.getName().equals("needTransform")) {
        return conf.get("lab.masked.table") != null;
      }
      if (method.getName().equals("applyRowFilterAndColumnMasking")) {
        return apply(conf, (List<HivePrivilegeObject>) arguments[1]);
      }
      try {
        return method.invoke(plain, arguments);
      } catch (InvocationTargetException thrown) {
        throw thrown.getCause();
      }
    };
    Class<?>[] types = {HiveAuthorizer.class};
    return (HiveAuthorizer) Proxy.newProxyInstance(getClass().getClassLoader(), types, handler);
  }
}
