import {
  MutationCache,
  QueryCache,
  QueryClient,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useMutation,
  type UseMutationResult,
  useQuery,
  useQueryClient,
  type UseQueryResult
} from "@tanstack/preact-query"
import { call, RequestFailed } from "./Client.js"
import type { Answer, Input, Query, RouteName, Row } from "./Types.js"

/** Milliseconds between refreshes. */
export const pace = { live: 2000, calm: 10_000 } as const

/** How long a list that was left is kept, so that going back finds it whole. */
export const keptMillis = 3_600_000

const isPassing = (error: Error): boolean =>
  error instanceof RequestFailed && error.reason !== "Unsealed" && (error.status === 0 || error.status >= 500)

export const makeQueryClient = (onUnauthenticated: (error: RequestFailed) => void): QueryClient => {
  const onError = (error: Error): void => {
    if (error instanceof RequestFailed && error.status === 401) onUnauthenticated(error)
  }
  return new QueryClient({
    queryCache: new QueryCache({ onError }),
    mutationCache: new MutationCache({ onError }),
    // The server may be on this machine, and a decision must never wait in a queue for the network to return.
    defaultOptions: {
      queries: { networkMode: "always", retry: (failures, error) => failures < 1 && isPassing(error) },
      mutations: { networkMode: "always", gcTime: 0 }
    }
  })
}

interface Reading<Data> {
  readonly enabled?: boolean
  readonly every?: number | false | ((data: Data | undefined) => number | false)
}

export const useAnswer = <Name extends RouteName>(
  name: Name,
  input: Input<Name>,
  { enabled = true, every = false }: Reading<Answer<Name>> = {}
): UseQueryResult<Answer<Name>> =>
  useQuery<Answer<Name>>({
    queryKey: ["read", name, input],
    queryFn: ({ signal }) => call(name, input, { signal }),
    enabled,
    refetchInterval: ({ state }) => (typeof every === "function" ? every(state.data) : every)
  })

type Listing = { [Name in RouteName]: Answer<Name> extends { nextCursor: string | null } ? Name : never }[RouteName]

export interface Listed<Item, Page = unknown> {
  readonly rows: ReadonlyArray<Item>
  /** Each page as it came. */
  readonly all: ReadonlyArray<Page>
  /** How many have been fetched. */
  readonly pages: number
}

export type Pages<Item, Page = unknown> = UseInfiniteQueryResult<Listed<Item, Page>>

interface AnyPage {
  readonly data: ReadonlyArray<unknown>
  readonly nextCursor: string | null
}

export interface Paging<Item> {
  readonly every?: number | ((rows: ReadonlyArray<Item>) => number) | undefined
  readonly whenHidden?: boolean
  /** It is not read again when the reader comes back to the tab or the page. */
  readonly once?: boolean
}

/** A refresh fetches every page that is shown, so a longer list is refreshed less often. */
export const usePages = <Name extends Listing>(
  name: Name,
  query: Query<Name>,
  { every, whenHidden = false, once = false }: Paging<Row<Name>> = {}
): Pages<Row<Name>, Answer<Name>> =>
  useInfiniteQuery({
    queryKey: ["read", name, "pages", query],
    queryFn: ({ signal, pageParam: cursor }) =>
      call(name, { query: { ...query, cursor } } as Input<Name>, { signal }) as Promise<AnyPage>,
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ nextCursor }) => nextCursor,
    select: ({ pages }) => ({
      rows: pages.flatMap(({ data }) => data) as Array<Row<Name>>,
      all: pages as Array<Answer<Name>>,
      pages: pages.length
    }),
    refetchInterval: ({ state }) => {
      const pages = state.data?.pages ?? []
      const millis = typeof every === "function" ? every(pages.flatMap(({ data }) => data) as Array<Row<Name>>) : every
      return millis !== undefined && millis * (pages.length || 1)
    },
    refetchIntervalInBackground: whenHidden,
    refetchOnMount: !once,
    refetchOnWindowFocus: !once,
    gcTime: keptMillis
  })

/** A change. Whether or not it succeeds, what the page shows is read again before it counts as finished. */
export const useChange = <Given, Result>(
  change: (given: Given) => Promise<Result>
): UseMutationResult<Result, Error, Given> => {
  const client = useQueryClient()
  return useMutation({ mutationFn: change, onSettled: () => client.invalidateQueries({ queryKey: ["read"] }) })
}
