import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.io.hfile.*;
import org.apache.hadoop.hbase.security.access.*;
import org.apache.hadoop.hbase.tool.BulkLoadHFiles;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/**
 * The stock client and tools, one JSON request a line. Bytes are strings of Latin-1, and a cell is
 * [row, family, qualifier, timestamp, type, value, tags].
 */
public class HBaseJudge {
    static final int LONG_VALUE = 200;
    static Connection connection;
    static Admin admin;

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
        System.setOut(System.err);
        Configuration conf = HBaseConfiguration.create();
        conf.set("hbase.client.rpc.codec", "org.apache.hadoop.hbase.codec.KeyValueCodecWithTags");
        conf.setInt("hbase.client.pause", 20);
        conf.setInt("hbase.client.retries.number", 100);
        connection = ConnectionFactory.createConnection(conf);
        admin = connection.getAdmin();

        ObjectMapper json = new ObjectMapper();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = in.readLine()) != null;) {
            Map<String, Object> reply = new HashMap<>();
            try {
                reply.put("value", run(json.readTree(line)));
            } catch (Exception e) {
                reply.put("error", e.toString());
            }
            out.println(json.writeValueAsString(reply));
        }
        System.exit(0);
    }

    static Object run(JsonNode q) throws Exception {
        TableName table = TableName.valueOf(q.get("table").asText());
        switch (q.get("op").asText()) {
            case "exists": return admin.tableExists(table);
            case "ports": return List.of(admin.getMaster().getPort(), connection.getRegionLocator(table).getRegionLocation(new byte[0], true).getPort());
            case "describe": return describe(table);
            case "scan": return scan(table, q);
            case "tool": return tool(q);
            case "coprocessor": return coprocessor(q);
            case "grants": return grants(table);
            case "hfile": return hfile(new Path(q.get("path").asText()));
            case "snapshots": return admin.listSnapshots().stream().map(SnapshotDescription::getName).toList();
            case "tables": return Arrays.stream(admin.listTableNames()).map(TableName::toString).toList();
            case "snapshot": admin.snapshot(q.get("name").asText(), table, Map.<String, Object>of("TTL", q.path("ttl").asLong(-1))); break;
            case "delete_snapshot": admin.deleteSnapshot(q.get("name").asText()); break;
            case "clone": admin.cloneSnapshot(q.get("name").asText(), table); break;
            case "clean": admin.runCleanerChore(); break;
            case "load": BulkLoadHFiles.create(connection.getConfiguration()).bulkLoad(table, new Path(q.get("folder").asText())); break;
            case "grant": admin.grant(permission(table, q), false); break;
            case "revoke": admin.revoke(permission(table, q)); break;
            case "create": create(table, q); break;
            case "write": write(table, q.get("cells")); break;
            case "fill": fill(table, q); break;
            case "bulk": bulkLoad(table, q); break;
            case "flush": admin.flush(table); break;
            case "flush_regions": // HBase 2.6.1's flush of a table can wait for ever on a region that is flushing already
                for (HRegionLocation each : regions(table)) admin.flushRegion(each.getRegion().getRegionName());
                break;
            case "compact": compact(table); break;
            case "split": split(table, bytes(q.get("at"))); break;
            case "merge": merge(table); break;
            case "move": move(table); break;
            case "restart_server": restartServer(table); break;
            case "disable": admin.disableTable(table); break;
            case "truncate": admin.disableTable(table); admin.truncateTable(table, true); break;
            case "drop": drop(table); break;
            case "drop_namespace": admin.deleteNamespace(table.getNamespaceAsString()); break;
            case "add_family": admin.addColumnFamily(table, family(q.get("family").asText(), q.path("settings"))); break;
            case "alter_family": admin.modifyColumnFamily(table, family(q.get("family").asText(), q.path("settings"))); break;
            case "drop_family": admin.deleteColumnFamily(table, bytes(q.get("family"))); break;
            default: throw new IllegalArgumentException("no such operation");
        }
        return null;
    }

    static byte[] bytes(JsonNode text) {
        return text.asText().getBytes(StandardCharsets.ISO_8859_1);
    }

    static String text(byte[] bytes) {
        return new String(bytes, StandardCharsets.ISO_8859_1);
    }

    static ColumnFamilyDescriptor family(String name, JsonNode settings) {
        var builder = ColumnFamilyDescriptorBuilder.newBuilder(Bytes.toBytes(name));
        settings.fields().forEachRemaining(each -> {
            if (each.getKey().startsWith("hbase.")) builder.setConfiguration(each.getKey(), each.getValue().asText());
            else builder.setValue(each.getKey(), each.getValue().asText());
        });
        return builder.build();
    }

    static void create(TableName table, JsonNode q) throws IOException {
        if (!List.of(admin.listNamespaces()).contains(table.getNamespaceAsString()))
            admin.createNamespace(
                NamespaceDescriptor.create(table.getNamespaceAsString()).addConfiguration("team", "r&d").build());
        var builder = TableDescriptorBuilder.newBuilder(table);
        q.get("families").fields().forEachRemaining(each -> builder.setColumnFamily(family(each.getKey(), each.getValue())));
        q.path("settings").fields().forEachRemaining(each -> builder.setValue(each.getKey(), each.getValue().asText()));
        List<byte[]> splits = new ArrayList<>();
        q.path("splits").forEach(key -> splits.add(bytes(key)));
        admin.createTableAsync(builder.build(), splits.isEmpty() ? null : splits.toArray(new byte[0][]));
        await(() -> admin.tableExists(table) && admin.isTableEnabled(table) && admin.isTableAvailable(table));
    }

    /** Compiles the class in "source", and gives the path of its jar. */
    static String coprocessor(JsonNode q) {
        String folder = q.get("folder").asText(), jar = folder + "/coprocessor.jar";
        String[][] commands = {{"javac", "-proc:none", "-d", folder + "/classes", q.get("source").asText()},
                               {"jar", "cf", jar, "-C", folder + "/classes", "."}};
        for (String[] words : commands) {
            var tool = java.util.spi.ToolProvider.findFirst(words[0]).get();
            if (tool.run(System.err, System.err, Arrays.copyOfRange(words, 1, words.length)) != 0)
                throw new IllegalStateException(words[0] + " failed");
        }
        return jar;
    }

    /** The "rights" of "user" on the table, its "family" or its "namespace". */
    static UserPermission permission(TableName table, JsonNode q) {
        var builder = q.has("namespace") ? Permission.newBuilder(table.getNamespaceAsString()) : Permission.newBuilder(table);
        if (q.has("family")) builder.withFamily(bytes(q.get("family")));
        return new UserPermission(q.get("user").asText(), builder.withActionCodes(bytes(q.get("rights"))).build());
    }

    static List<String> grants(TableName table) throws IOException {
        var all = admin.getUserPermissions(GetUserPermissionsRequest.newBuilder(table).build());
        return all.stream().map(each -> each.toString().replace(table.toString(), "TABLE")).sorted().toList();
    }

    /** Its compression and its cells, each of which is also looked up through the index. */
    static Object hfile(Path path) throws IOException {
        Configuration conf = connection.getConfiguration();
        List<Object> cells = new ArrayList<>();
        try (HFile.Reader reader = HFile.createReader(path.getFileSystem(conf), path, conf)) {
            HFileScanner scanner = reader.getScanner(conf, false, true), seeker = reader.getScanner(conf, false, true);
            for (boolean more = scanner.seekTo(); more; more = scanner.next()) {
                Cell cell = scanner.getCell();
                if (seeker.seekTo(cell) != 0) throw new IOException("the index does not lead to " + cell);
                cells.add(List.of(text(CellUtil.cloneRow(cell)), text(CellUtil.cloneFamily(cell)), text(CellUtil.cloneQualifier(cell)),
                                  cell.getTimestamp(), cell.getType().name(), Arrays.hashCode(CellUtil.cloneValue(cell)),
                                  text(PrivateCellUtil.cloneTags(cell))));
            }
            return Map.of("compression", reader.getFileContext().getCompression().name(), "cells", cells);
        }
    }

    static void drop(TableName table) throws IOException {
        if (admin.isTableEnabled(table)) admin.disableTable(table);
        admin.deleteTable(table);
    }

    interface Condition {
        boolean holds() throws IOException;
    }

    static void await(Condition condition) throws IOException {
        for (long end = System.currentTimeMillis() + 120_000; !condition.holds();) {
            if (System.currentTimeMillis() > end) throw new IOException("waited in vain");
            org.apache.hadoop.hbase.util.Threads.sleep(20);
        }
    }

    static List<HRegionLocation> regions(TableName table) throws IOException {
        try (RegionLocator locator = connection.getRegionLocator(table)) {
            return locator.getAllRegionLocations();
        }
    }

    static Map<String, String> settings(Map<Bytes, Bytes> values) {
        Map<String, String> settings = new TreeMap<>();
        values.forEach((key, value) -> settings.put(text(key.copyBytes()), text(value.copyBytes())));
        return settings;
    }

    static Object describe(TableName table) throws IOException {
        TableDescriptor schema = admin.getDescriptor(table);
        Map<String, Object> families = new TreeMap<>();
        for (ColumnFamilyDescriptor family : schema.getColumnFamilies()) {
            Map<String, String> settings = settings(family.getValues());
            settings.putAll(family.getConfiguration());
            families.put(family.getNameAsString(), settings);
        }
        return Map.of("settings", settings(schema.getValues()), "families", families,
                      "starts", regions(table).stream().map(each -> text(each.getRegion().getStartKey())).toList(),
                      "namespace", admin.getNamespaceDescriptor(table.getNamespaceAsString()).getConfiguration());
    }

    /** The cells, with a digest in place of a long value; or with "brief", their number and one digest of them all. */
    static Object scan(TableName name, JsonNode q) throws Exception {
        Scan scan = new Scan().readAllVersions().setRaw(q.path("raw").asBoolean()).setAllowPartialResults(true);
        if (q.has("until")) scan.setTimeRange(0, q.get("until").asLong());
        scan.setCacheBlocks(false); // a full block cache beside full memstores exhausts the benchmark server's heap
        MessageDigest all = MessageDigest.getInstance("SHA-256"), one = MessageDigest.getInstance("SHA-256");
        boolean brief = q.path("brief").asBoolean();
        List<Object> cells = new ArrayList<>();
        long count = 0;
        try (Table table = connection.getTable(name); ResultScanner scanner = table.getScanner(scan)) {
            for (Result result : scanner) {
                for (Cell cell : result.rawCells()) {
                    byte[] value = CellUtil.cloneValue(cell);
                    List<Object> fields = List.of(
                        text(CellUtil.cloneRow(cell)), text(CellUtil.cloneFamily(cell)), text(CellUtil.cloneQualifier(cell)),
                        cell.getTimestamp(), cell.getType().name(),
                        value.length > LONG_VALUE ? Bytes.toHex(one.digest(value)) : text(value),
                        text(PrivateCellUtil.cloneTags(cell)));
                    count++;
                    if (brief) all.update(Bytes.toBytes(fields.toString()));
                    else cells.add(fields);
                }
            }
        }
        return brief ? List.of(count, Bytes.toHex(all.digest())) : cells;
    }

    static KeyValue keyValue(JsonNode cell) {
        long time = cell.get(3).isNull() ? HConstants.LATEST_TIMESTAMP : cell.get(3).asLong();
        return new KeyValue(bytes(cell.get(0)), bytes(cell.get(1)), bytes(cell.get(2)), time,
                            KeyValue.Type.valueOf(cell.get(4).asText()), bytes(cell.get(5)));
    }

    /** One at a time, in order. A null timestamp is the server's choice, and the last field is a put's TTL. */
    static void write(TableName name, JsonNode cells) throws IOException {
        try (Table table = connection.getTable(name)) {
            for (JsonNode fields : cells) {
                KeyValue cell = keyValue(fields);
                byte[] row = CellUtil.cloneRow(cell);
                if (cell.getType() != Cell.Type.Put) table.delete(new Delete(row).add(cell));
                else table.put(fields.get(6).isNull() ? new Put(row).add(cell) : new Put(row).add(cell).setTTL(fields.get(6).asLong()));
            }
        }
    }

    /** Every "step"th of "rows" rows gets "cells" random values of "size" bytes. */
    static void fill(TableName name, JsonNode q) throws IOException {
        SplittableRandom random = new SplittableRandom(q.path("seed").asLong());
        try (BufferedMutator mutator = connection.getBufferedMutator(name)) {
            for (int i = 0; i < q.get("rows").asInt(); i += q.path("step").asInt(1)) {
                byte[] row = Bytes.toBytes(String.format("%s%08d", q.path("prefix").asText("row"), i));
                Put put = new Put(row);
                for (int j = 0; j < q.path("cells").asInt(1); j++) {
                    byte[] value = new byte[q.get("size").asInt()];
                    random.nextBytes(value);
                    put.addColumn(Bytes.toBytes("f"), Bytes.toBytes("q" + j), value);
                    if (j % 2000 == 1999 || value.length > 1 << 19) {
                        mutator.mutate(put);
                        put = new Put(row);
                    }
                }
                if (!put.isEmpty()) mutator.mutate(put);
            }
        }
    }

    static void bulkLoad(TableName table, JsonNode q) throws IOException {
        Configuration conf = connection.getConfiguration();
        Path folder = new Path(q.get("folder").asText());
        KeyValue cell = keyValue(q.get("cell"));
        try (HFile.Writer writer = HFile.getWriterFactoryNoCache(conf)
                 .withPath(folder.getFileSystem(conf), new Path(folder, text(CellUtil.cloneFamily(cell)) + "/file"))
                 .withFileContext(new HFileContextBuilder().build()).create()) {
            writer.append(cell);
        }
        BulkLoadHFiles.create(conf).bulkLoad(table, folder);
    }

    /** A request only queues the compaction. */
    static void compact(TableName table) throws IOException {
        admin.flush(table);
        admin.majorCompact(table);
        await(() -> admin.getCompactionState(table) == CompactionState.NONE);
    }

    static void split(TableName table, byte[] key) throws Exception {
        admin.flush(table);
        try (RegionLocator locator = connection.getRegionLocator(table)) {
            admin.splitRegionAsync(locator.getRegionLocation(key, true).getRegion().getRegionName(), key).get();
        }
    }

    static void merge(TableName table) throws Exception {
        byte[][] names = regions(table).stream().map(each -> each.getRegion().getRegionName()).toArray(byte[][] ::new);
        admin.mergeRegionsAsync(names, false).get();
    }

    /** Each region goes to another server. */
    static void move(TableName table) throws IOException {
        for (HRegionLocation region : regions(table)) {
            ServerName other =
                admin.getRegionServers().stream().filter(each -> !each.equals(region.getServerName())).findAny().get();
            admin.move(region.getRegion().getEncodedNameAsBytes(), other);
        }
    }

    /** Stops the server of the first region. HBaseServers starts another on its port. */
    static void restartServer(TableName table) throws IOException {
        ServerName old = regions(table).get(0).getServerName();
        int count = admin.getRegionServers().size();
        admin.stopRegionServer(old.getAddress().toString());
        await(() -> !admin.getRegionServers().contains(old) && admin.getRegionServers().size() == count);
    }

    static int tool(JsonNode q) throws Exception {
        List<String> args = new ArrayList<>();
        q.get("args").forEach(arg -> args.add(arg.asText()));
        String name = q.get("tool").asText(), home = name.equals("ExportSnapshot") ? "snapshot" : "mapreduce";
        Tool tool = (Tool) Class.forName("org.apache.hadoop.hbase." + home + "." + name).getConstructor().newInstance();
        return ToolRunner.run(HBaseConfiguration.create(), tool, args.toArray(new String[0]));
    }
}
