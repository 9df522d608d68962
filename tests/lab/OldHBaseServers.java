import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;

/** HBase 1, with tables that its own client has written. tests/hbase/test_old.py knows what they hold. */
public class OldHBaseServers {
    static final byte[] F = toBytes("f"), Q = toBytes("q");

    public static void main(String[] args) throws Exception {
        Configuration conf = HBaseConfiguration.create();
        MiniZooKeeperCluster zookeeper = new MiniZooKeeperCluster(conf);
        zookeeper.addClientPort(conf.getInt("hbase.zookeeper.property.clientPort", 0));
        zookeeper.startup(new File(conf.get("hbase.tmp.dir"), "zookeeper"));
        new LocalHBaseCluster(conf, 1, 1).startup();

        Connection connection = ConnectionFactory.createConnection(conf);
        Admin admin = connection.getAdmin();
        admin.createNamespace(NamespaceDescriptor.create("old").build());
        Table small = create(connection, "old:small");
        for (long time : new long[] {10, 20, 30}) small.put(new Put(toBytes("a")).addColumn(F, Q, time, toBytes("a" + time)));
        small.put(new Put(toBytes("z")).addColumn(F, Q, 10, toBytes("hidden")).addColumn(F, Q, 20, toBytes("shown")));
        small.delete(new Delete(toBytes("z")).addColumns(F, Q, 15));

        // Each region takes several replies, and so does the one wide row.
        BufferedMutator bulky = connection.getBufferedMutator(create(connection, "old:bulky").getName());
        for (int i = 0; i < 12000; i++) bulky.mutate(new Put(toBytes(String.format("%c%05d", "az".charAt(i % 2), i))).addColumn(F, Q, new byte[1000]));
        for (int i = 0; i < 600; i++) bulky.mutate(new Put(toBytes("wide")).addColumn(F, toBytes(i), new byte[10000]));
        bulky.close();
        admin.disableTable(create(connection, "old:disabled").getName());
        System.out.println("HBase is ready");
    }

    static Table create(Connection connection, String text) throws Exception {
        TableName name = TableName.valueOf(text);
        HTableDescriptor table = new HTableDescriptor(name).addFamily(new HColumnDescriptor(F).setMaxVersions(3));
        connection.getAdmin().createTable(table, new byte[][] {toBytes("m")});
        return connection.getTable(name);
    }
}
