import type { Socket } from 'node:net';
import { ChannelCredentials, type experimental } from '@grpc/grpc-js';

/**
 * Credentials whose channel, when it closes, also closes the sockets on which the server has said nothing. grpc-js
 * waits on those for ever, so each try at a frozen member would leave one open. It has no public way to reach a socket
 * or to limit a handshake.
 */
export class HangingUp extends ChannelCredentials {
  constructor(private readonly inner: ChannelCredentials) {
    super();
  }

  _isSecure(): boolean {
    return this.inner._isSecure();
  }

  _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  _createSecureConnector(
    ...args: Parameters<ChannelCredentials['_createSecureConnector']>
  ): experimental.SecureConnector {
    const connector = this.inner._createSecureConnector(...args);
    // A subchannel has one socket at a time.
    let latest: Socket | undefined;
    let isClosed = false;
    return {
      connect: (socket) => {
        latest = socket;
        return isClosed ? Promise.reject(new Error('the channel is closed')) : connector.connect(socket);
      },
      waitForReady: () => connector.waitForReady(),
      getCallCredentials: () => connector.getCallCredentials(),
      destroy: () => {
        isClosed = true;
        if (latest?.bytesRead === 0) latest.destroy();
        connector.destroy();
      },
    };
  }
}
