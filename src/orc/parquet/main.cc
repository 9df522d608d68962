/* The Parquet helper that orc/protocol.h describes. */
#include "orc/common/channel.hh"
#include "orc/parquet/tasks.hh"

#include <algorithm>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <cstring>
#include <iostream>

class File : public arrow::io::RandomAccessFile
{
  public:
    explicit File(int64_t length) : length_(length)
    {
    }
    arrow::Result<int64_t> GetSize() override
    {
        return length_;
    }
    arrow::Result<int64_t> Tell() const override
    {
        return position_;
    }
    arrow::Status Seek(int64_t position) override
    {
        position_ = std::clamp<int64_t>(position, 0, length_);
        return arrow::Status::OK();
    }
    arrow::Status Close() override
    {
        return arrow::Status::OK();
    }
    bool closed() const override
    {
        return false;
    }

    arrow::Result<int64_t> Read(int64_t length, void *bytes) override
    {
        length = std::clamp<int64_t>(length, 0, length_ - position_);
        read_range(bytes, length, position_);
        position_ += length;
        return length;
    }

    arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t length) override
    {
        ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateBuffer(std::clamp<int64_t>(length, 0, length_ - position_)));
        ARROW_RETURN_NOT_OK(Read(buffer->size(), buffer->mutable_data()));
        return std::shared_ptr<arrow::Buffer>(std::move(buffer));
    }

  private:
    int64_t length_, position_ = 0;
};

int main(int count, char **arguments)
{
    if (count != 2 || strcmp(arguments[1], "serve") != 0) {
        std::cerr << "This is a helper of: drover table copy SRC DST\n";
        return 2;
    }
    serve([](const DrvOrcRequest &task, std::ostream &out) {
        parquet::ReaderProperties properties;
        properties.enable_buffered_stream(); /* or each column of a row group is held whole */
        properties.set_buffer_size(1 << 20);
        properties.set_page_checksum_verification(true);
        auto reader = parquet::ParquetFileReader::Open(std::make_shared<File>(task.length), properties);
        (task.kind == DRV_ORC_REWRITE_DELETES ? rewrite_deletes : print_checkpoint)(*reader, out);
    });
}
