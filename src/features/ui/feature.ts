import { Observable } from 'rxjs';
import * as z from 'zod/mini';
import type { Sidecar } from '../../actors/sidecar/sidecar.js';
import { byCodeUnit, definedFields } from '../../base/collections.js';
import { checkOptions, invalidOptions, options } from '../../base/options.js';
import type { CallContext } from '../../calls/context.js';
import { uiService } from '../../contract/ui-service.js';
import type { Feature } from '../../ports/feature.js';
import { declares, Lazy, lazyService } from '../lazy.js';
import type { HostUi, UiAction, UiOptions } from './api.js';
import type { Viewers } from './registry.js';

const viewOptions = options({ scope: z.string() });

/** The UI of extensions. It loads when one that declares the capability or an action starts, or else at its first call. */
export function uiFeature(hostId: string, context: CallContext, ask: UiOptions['ask']) {
  const viewers: Viewers = new Map();
  let isClosed = false;
  const body = new Lazy(async () => new (await import('./service.js')).ExtensionUi(context, viewers, ask));

  const feature: Feature<Sidecar> = {
    services: [lazyService(uiService, body)],
    prepare: (sidecar) =>
      declares(sidecar, uiService) || sidecar.greeting?.actions?.length ? body.load() : undefined,
    keepsAwake: (sidecar) => !!body.current?.hasOpenForm(sidecar),
    close() {
      isClosed = true;
      for (const viewer of viewers.keys()) viewer.complete();
    },
  };
  const api: HostUi = {
    events(scope) {
      checkOptions(viewOptions, { scope }, 'ui.events');
      return new Observable((viewer) => {
        viewer.next({ type: 'ui.reset', hostId });
        if (isClosed) return viewer.complete();
        viewers.set(viewer, scope);
        body.current?.registry.replay(viewer, scope);
        return () => viewers.delete(viewer);
      });
    },
    actions: () => actionsOf(context.holds.active?.sidecars.filter(({ isServing }) => isServing) ?? []),
    invoke: (...given) => body.use(({ input }) => input.invoke(...given)),
    submit: (...given) => body.use(({ input }) => input.submit(...given)),
    dropScope(scope) {
      if (typeof scope !== 'string') throw invalidOptions('ui.dropScope: expected a scope, as a string');
      body.current?.dropScope(scope);
      for (const { instance } of context.sidecars()) instance?.scopes.drop(scope);
    },
  };
  return { feature, api, surfaces: () => body.current?.registry.current() ?? [] };
}

export function actionsOf(sidecars: readonly Sidecar[]): UiAction[] {
  return sidecars
    .flatMap(({ id: extension, greeting }) =>
      (greeting?.actions ?? []).map(({ id: action, label }): UiAction =>
        definedFields({ name: `/${extension}:${action}`, extension, action, label }),
      ),
    )
    .sort((a, b) => byCodeUnit(a.name, b.name));
}
