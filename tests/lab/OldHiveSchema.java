/** The tables for transactions. Maven has no schema script of Hive 2, and DataNucleus makes only the other tables. */
public class OldHiveSchema {
    public static void main(String[] args) throws Exception {
        org.apache.hadoop.hive.metastore.txn.TxnDbUtil.prepDb(new org.apache.hadoop.hive.conf.HiveConf());
    }
}
