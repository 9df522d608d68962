#include "orc/common/channel.hh"

#include <cstring>
#include <optional>
#include <stdexcept>
#include <sys/socket.h>
#include <unistd.h>

static void send_request(DrvOrcRequest request, const char *text = nullptr)
{
    if (send(STDIN_FILENO, &request, sizeof request, 0) != sizeof request ||
        (text && send(STDIN_FILENO, text, request.length, 0) != static_cast<ssize_t>(request.length)))
        _exit(1);
}

static void receive(void *bytes, uint64_t length)
{
    for (uint64_t done = 0; done < length;) {
        ssize_t count = recv(STDIN_FILENO, static_cast<char *>(bytes) + done, length - done, 0);
        if (count <= 0)
            _exit(1);
        done += count;
    }
}

void read_range(void *bytes, uint64_t length, uint64_t offset)
{
    send_request({DRV_ORC_READ, offset, length});
    receive(bytes, length);
}

static std::optional<std::string> last_path;

const std::string &map_path(std::string_view path)
{
    static std::string mapped;
    DrvOrcRequest reply = {};

    if (last_path == path)
        return mapped;
    if (path.size() > DRV_ORC_MAX_TEXT)
        throw std::runtime_error("it holds a path of more than 64 KiB");
    last_path = path;
    send_request({DRV_ORC_MAP, 0, path.size()}, last_path->c_str());
    receive(&reply, sizeof reply);
    mapped.resize(reply.length);
    receive(mapped.data(), reply.length);
    return mapped;
}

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

void run_task(const std::function<void(std::ostream &out)> &task)
{
    Output buffer;
    std::ostream out(&buffer);

    last_path.reset();
    try {
        task(out);
        out.flush();
        send_request({DRV_ORC_DONE, 0, 0});
    } catch (const std::exception &failure) {
        out.flush();
        send_request({DRV_ORC_FAIL, 0, strnlen(failure.what(), DRV_ORC_MAX_TEXT)}, failure.what());
    }
}

void serve(const std::function<void(const DrvOrcRequest &task, std::ostream &out)> &run)
{
    for (DrvOrcRequest task = {};;) {
        receive(&task, sizeof task);
        run_task([&](std::ostream &out) { run(task, out); });
    }
}
