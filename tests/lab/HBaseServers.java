import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.LocalHBaseCluster;
import org.apache.hadoop.hbase.zookeeper.MiniZooKeeperCluster;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;

/** ZooKeeper, a master, and a region server on each port that is given: standalone HBase allows only one such port. */
public class HBaseServers {
    public static void main(String[] ports) throws Exception {
        DefaultMetricsSystem.setMiniClusterMode(true); // or the second region server finds its metrics taken
        Configuration conf = HBaseConfiguration.create();
        MiniZooKeeperCluster zookeeper = new MiniZooKeeperCluster(conf);
        zookeeper.addClientPort(conf.getInt("hbase.zookeeper.property.clientPort", 0));
        zookeeper.startup(new File(conf.get("hbase.tmp.dir"), "zookeeper"));

        LocalHBaseCluster cluster = new LocalHBaseCluster(conf, 1, 0);
        Thread[] servers = new Thread[ports.length];
        for (int i = 0; i < ports.length; i++) servers[i] = add(cluster, ports[i]);
        cluster.startup();
        System.out.println("HBase is ready");

        // A region server that a test has stopped comes back.
        for (int i = 0;; i = (i + 1) % ports.length) {
            servers[i].join(200);
            if (!servers[i].isAlive()) (servers[i] = add(cluster, ports[i])).start();
        }
    }

    static Thread add(LocalHBaseCluster cluster, String port) throws Exception {
        Configuration own = new Configuration(cluster.getConfiguration());
        own.set("hbase.regionserver.port", port);
        return cluster.addRegionServer(own, cluster.getRegionServers().size());
    }
}
