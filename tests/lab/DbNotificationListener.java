import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.ReplChangeManager;
import org.apache.hadoop.hive.metastore.TransactionalMetaStoreEventListener;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.events.*;
import org.apache.hadoop.hive.metastore.messaging.*;
import org.apache.hadoop.hive.metastore.tools.SQLGenerator;

/**
 * Stands in for HCatalog's listener, whose jar for Hive 4 the lab cannot download. It logs what an incremental REPL
 * DUMP needs for writes to existing tables, in Hive's own messages, and no DDL.
 */
public class DbNotificationListener extends TransactionalMetaStoreEventListener {
    private final MessageBuilder builder = MessageBuilder.getInstance();
    private final MessageEncoder encoder;

    public DbNotificationListener(Configuration conf) {
        super(conf);
        encoder = MessageFactory.getDefaultInstance(conf);
    }

    private static int run(Connection db, String sql, Object... values) throws MetaException {
        try (PreparedStatement statement = db.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++)
                statement.setString(i + 1, values[i] == null ? null : values[i].toString());
            return statement.executeUpdate();
        } catch (SQLException e) {
            throw new MetaException(e.toString());
        }
    }

    private void log(Connection db, String type, String database, String table, EventMessage message)
            throws MetaException {
        run(db, "UPDATE NOTIFICATION_SEQUENCE SET NEXT_EVENT_ID = NEXT_EVENT_ID + 1");
        String id = "(SELECT NEXT_EVENT_ID - 1 FROM NOTIFICATION_SEQUENCE)";
        run(db, "INSERT INTO NOTIFICATION_LOG (NL_ID, EVENT_ID, EVENT_TIME, EVENT_TYPE, DB_NAME, TBL_NAME, MESSAGE,"
                + " MESSAGE_FORMAT) VALUES (" + id + ", " + id + ", ?, ?, ?, ?, ?, ?)",
                System.currentTimeMillis() / 1000, type, database, table,
                encoder.getSerializer().serialize(message), encoder.getMessageFormat());
    }

    private static boolean writes(Object transactionType) {
        return transactionType == null || transactionType.toString().equals("DEFAULT");
    }

    @Override
    public void onOpenTxn(OpenTxnEvent event, Connection db, SQLGenerator unused) throws MetaException {
        List<Long> ids = event.getTxnIds();
        if (writes(event.getTxnType()))
            log(db, "OPEN_TXN", null, null, builder.buildOpenTxnMessage(ids.get(0), ids.get(ids.size() - 1)));
    }

    @Override
    public void onCommitTxn(CommitTxnEvent event, Connection db, SQLGenerator unused) throws MetaException {
        if (writes(event.getTxnType()))
            log(db, "COMMIT_TXN", null, null, builder.buildCommitTxnMessage(event.getTxnId()));
    }

    @Override
    public void onAllocWriteId(AllocWriteIdEvent event, Connection db, SQLGenerator unused) throws MetaException {
        log(db, "ALLOC_WRITE_ID_EVENT", event.getDbName(), event.getTableName(),
                builder.buildAllocWriteIdMessage(event.getTxnToWriteIdList(), event.getDbName(), event.getTableName()));
    }

    @Override
    public void onAcidWrite(AcidWriteEvent event, Connection db, SQLGenerator unused) throws MetaException {
        List<String> files = new ArrayList<>();
        try {
            for (int i = 0; i < event.getFiles().size(); i++)
                files.add(ReplChangeManager.getInstance(getConf()).encodeFileUri(event.getFiles().get(i),
                        event.getChecksums().get(i), event.getSubDirs().get(i)));
        } catch (Exception e) {
            throw new MetaException(e.toString());
        }
        AcidWriteMessage message = builder.buildAcidWriteMessage(event, files.iterator());
        String partition = event.getPartition() == null ? " " : event.getPartition();
        if (run(db, "UPDATE TXN_WRITE_NOTIFICATION_LOG SET WNL_FILES = WNL_FILES || CAST(? AS CLOB)"
                + " WHERE WNL_TXNID = ? AND WNL_TABLE = ? AND WNL_PARTITION = ?",
                "]" + String.join("]", files), event.getTxnId(), event.getTable(), partition) > 0)
            return;
        run(db, "INSERT INTO TXN_WRITE_NOTIFICATION_LOG SELECT COUNT(*) + 1, CAST(? AS BIGINT), CAST(? AS BIGINT),"
                + " CAST(? AS VARCHAR(128)), CAST(? AS VARCHAR(256)), CAST(? AS VARCHAR(767)), CAST(? AS CLOB),"
                + " CAST(? AS CLOB), CAST(? AS CLOB), 2000000000 FROM TXN_WRITE_NOTIFICATION_LOG",
                event.getTxnId(), event.getWriteId(), event.getDatabase(), event.getTable(), partition,
                message.getTableObjStr(), message.getPartitionObjStr(), String.join("]", files));
    }

    @Override
    public void onBatchAcidWrite(BatchAcidWriteEvent batch, Connection db, SQLGenerator unused) throws MetaException {
        for (int i = 0; i < batch.getNumRequest(); i++)
            onAcidWrite(new AcidWriteEvent(batch.getPartition(i), batch.getTableObj(i), batch.getPartitionObj(i),
                    batch.getNotificationRequest(i)), db, unused);
    }
}
