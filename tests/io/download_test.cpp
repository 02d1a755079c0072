#include <dren/data/io/download.h>
#include <dren/data/io/sha256.h>

#include "support/errors.h"
#include "support/server.h"

namespace dren::testing {
namespace {

namespace fs = std::filesystem;

class Downloads : public ::testing::Test {
 protected:
  Downloads() {
    for (int i = 0; content.size() < 200'000; ++i) content += std::to_string(i);
  }

  Download from(const Server& server) const {
    return {.url = server.url() + "/file", .sha256 = hex(sha256(content)), .retry_seconds = 0.001};
  }
  Server good_server() const {
    return Server([this](const Request& request) { return Reply::with(content, request); });
  }
  bool arrived() const { return fs::exists(file) && read_file(file) == content && !fs::exists(partial); }

  std::string content;
  TemporaryFolder folder;
  fs::path file = folder / "file", partial = folder / "file.partial";
};

TEST_F(Downloads, FollowARedirectToAnotherServerAndHappenOnce) {
  const Server storage = good_server();
  const Server front([&](const Request&) { return Reply{302, "Location: " + storage.url() + "/x\r\n", "moved"}; });
  download(from(front), file);
  download(from(front), file);
  EXPECT_TRUE(arrived());
  EXPECT_EQ(front.requests().size(), 1);
}

TEST_F(Downloads, DoNotFollowARedirectToALocalFileOrRoundInCircles) {
  const fs::path local = folder.write("local", content);
  const Server to_file([&](const Request&) { return Reply{302, "Location: file://" + local.string() + "\r\n"}; });
  const Server circle([](const Request&) { return Reply{302, "Location: /again\r\n"}; });
  EXPECT_FAILS(download(from(to_file), file), "the download failed");
  EXPECT_FAILS(download(from(circle), file), "redirects");
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(Downloads, ThatAreCutOffResumeWhereTheyStopped) {
  const Server cutting([&](const Request& request) {
    Reply reply = Reply::with(content, request);
    reply.cut_after = 150'000;
    return reply;
  });
  EXPECT_FAILS(download(from(cutting), file), "the next try carries on");
  EXPECT_FALSE(fs::exists(file));
  download(from(cutting), file);
  EXPECT_TRUE(arrived());
  EXPECT_EQ(cutting.requests().back().offset, 150'000);
}

TEST_F(Downloads, StartAgainIfTheServerCannotResume) {
  const Server no_ranges([&](const Request&) { return Reply{200, "", content}; });
  folder.write("file.partial", content.substr(0, 1000));
  download(from(no_ranges), file);
  EXPECT_TRUE(arrived());
}

TEST_F(Downloads, RecoverFromWhateverAnEarlierTryLeft) {
  const Server server = good_server();
  for (const std::string& left : {std::string(), std::string("wrong"), content, content + "more"}) {
    fs::remove(file);
    folder.write("file.partial", left);
    download(from(server), file);
    EXPECT_TRUE(arrived()) << left.size();
  }
}

TEST_F(Downloads, OfWrongBytesAreThrownAway) {
  const Server server = good_server();
  Download wrong_hash = from(server), failing_check = from(server), endless = from(server);
  wrong_hash.sha256 = hex(sha256("other"));
  failing_check.check = [](const fs::path&) { throw InputError("not to my taste"); };
  endless.most_bytes = 100'000;
  EXPECT_FAILS(download(wrong_hash, file), "its SHA-256 is " + hex(sha256(content)));
  EXPECT_FAILS(download(failing_check, file), "not to my taste");
  EXPECT_FAILS(download(endless, file), "more than the 100000 bytes allowed");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Downloads, KeepTheirBytesButNotTheErrorPageWhenTheServerFails) {
  const Server failing([](const Request&) { return Reply{503, "", "<html>busy</html>"}; });
  folder.write("file.partial", "012");
  EXPECT_FAILS(download(from(failing), file), "try again later");
  EXPECT_EQ(read_file(partial), "012");
}

TEST_F(Downloads, AreTriedAgainWhileTheServerIsBusyButNotIfItHasNoSuchFile) {
  std::vector<int> refusals = {408, 429, 500, 503};
  const Server busy([&](const Request& request) {
    if (refusals.empty()) return Reply::with(content, request);
    const int status = refusals.back();
    refusals.pop_back();
    return Reply{status, "", "later"};
  });
  download(from(busy), file);
  EXPECT_TRUE(arrived());
  const Server lacking([](const Request&) { return Reply{404}; });
  EXPECT_THROW(download(from(lacking), folder / "other"), NotServed);
  EXPECT_EQ(lacking.requests().size(), 1);
}

TEST_F(Downloads, ThatStallAreGivenUp) {
  const Server slow([&](const Request&) { return Reply{200, "", content, 10, true}; });
  Download source = from(slow);
  source.patience_seconds = 1;
  EXPECT_FAILS(download(source, file), "stalled");
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(Downloads, CanBeCancelledEvenWhileNothingArrives) {
  const Server slow([&](const Request&) { return Reply{200, "", content, 0, true}; });
  EXPECT_THROW(download(from(slow), file, {.on_step = [](auto...) { return false; }}), Cancelled);
  EXPECT_FALSE(fs::exists(file));
}

TEST_F(Downloads, OfOneFileAtOnceTakeTurns) {
  const Server server = good_server();
  {
    const std::jthread other([&] { download(from(server), file); });
    download(from(server), file);
  }
  EXPECT_TRUE(arrived());
  EXPECT_EQ(server.requests().size(), 1);
}

}  // namespace
}  // namespace dren::testing
