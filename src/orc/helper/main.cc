/* The helper that orc/protocol.h describes. */
#include "orc/helper/print.hh"
#include "orc/protocol.h"

#include <cstring>
#include <iostream>
#include <sys/socket.h>
#include <unistd.h>

static void send_request(DrvOrcRequest request, const char *text = nullptr)
{
    if (send(STDIN_FILENO, &request, sizeof request, 0) != sizeof request ||
        (text && send(STDIN_FILENO, text, request.length, 0) != static_cast<ssize_t>(request.length)))
        _exit(1);
}

class File : public orc::InputStream
{
  public:
    File(uint64_t length, std::string name) : length_(length), name_(std::move(name))
    {
    }
    uint64_t getLength() const override
    {
        return length_;
    }
    uint64_t getNaturalReadSize() const override
    {
        return 4 << 20;
    }
    const std::string &getName() const override
    {
        return name_;
    }

    void read(void *bytes, uint64_t length, uint64_t offset) override
    {
        send_request({DRV_ORC_READ, offset, length});
        for (uint64_t done = 0; done < length;) {
            ssize_t count = recv(STDIN_FILENO, static_cast<char *>(bytes) + done, length - done, 0);
            if (count <= 0)
                _exit(1);
            done += count;
        }
    }

  private:
    uint64_t length_;
    std::string name_;
};

class Output : public std::streambuf
{
  public:
    Output()
    {
        setp(text_, std::end(text_));
    }

  protected:
    int sync() override
    {
        send_request({DRV_ORC_PRINT, 0, static_cast<uint64_t>(pptr() - text_)}, text_);
        setp(text_, std::end(text_));
        return 0;
    }

    int overflow(int next) override
    {
        sync();
        return next == EOF ? 0 : sputc(static_cast<char>(next));
    }

  private:
    char text_[DRV_ORC_MAX_TEXT] = {};
};

int main(int count, char **arguments)
{
    Output buffer;
    std::ostream out(&buffer);

    if (count != 4) {
        std::cerr << "This is a helper of: drover orcfiledump [-d] FILE\n";
        return 2;
    }
    try {
        auto reader = orc::createReader(std::make_unique<File>(std::stoull(arguments[2]), arguments[3]), {});
        (strcmp(arguments[1], "rows") == 0 ? print_rows : print_structure)(*reader, out);
        out << std::string(120, '_') << "\n\n" << std::flush;
        send_request({DRV_ORC_DONE, 0, 0});
    } catch (const std::exception &failure) {
        out.flush();
        send_request({DRV_ORC_FAIL, 0, strnlen(failure.what(), DRV_ORC_MAX_TEXT)}, failure.what());
    }
    return 0;
}
