export const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '[::1]'];

export const isLoopback = (url: URL) => LOOPBACK_NAMES.includes(url.hostname);

export const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
