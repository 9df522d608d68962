import java.io.IOException;
import java.util.Optional;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.coprocessor.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.wal.WALEdit;

/** A coprocessor that counts its table's puts in another table, which its argument "counter" names. */
public class HBaseCounter implements RegionCoprocessor, RegionObserver {
    @Override
    public Optional<RegionObserver> getRegionObserver() {
        return Optional.of(this);
    }

    @Override
    public void postPut(ObserverContext<RegionCoprocessorEnvironment> context, Put put, WALEdit edit) throws IOException {
        RegionCoprocessorEnvironment region = context.getEnvironment();
        try (Table counter = region.getConnection().getTable(TableName.valueOf(region.getConfiguration().get("counter")))) {
            counter.incrementColumnValue(Bytes.toBytes("puts"), Bytes.toBytes("f"), Bytes.toBytes("q"), 1);
        }
    }
}
