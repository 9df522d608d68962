import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.tools.mapred.UniformSizeInputFormat;

/** Hadoop's local mode overrules DistCp's -m with 1. This gives DistCp as many maps as may run at once. */
public class LocalMaps extends UniformSizeInputFormat {
    @Override
    public List<InputSplit> getSplits(JobContext job) throws IOException, InterruptedException {
        Configuration conf = job.getConfiguration();
        conf.setInt("mapreduce.job.maps", conf.getInt("mapreduce.local.map.tasks.maximum", 1));
        return super.getSplits(job);
    }
}
