// Wine 8 lacks the socket option TCP_KEEPALIVE, so every connection of `fetch` and of npm would fail.
process.binding('tcp_wrap').TCP.prototype.setKeepAlive = () => 0;
