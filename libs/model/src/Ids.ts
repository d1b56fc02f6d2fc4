import { hash } from "node:crypto"
import { v7 } from "uuid"
import { canonicalJson, type Json } from "./Json.js"

/** A UUIDv7: time-ordered, and monotonic within a process. */
export const newId = (): string => v7()

export const isUuid = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i.test(text)

/** 128 bits that stand for `parts`, so that processes that race for one thing arrive at one id. */
export const derivedId = (...parts: ReadonlyArray<Json>): string => hash("sha256", canonicalJson(parts)).slice(0, 32)

/** Whether an id has the form of an approval or a delegation that Countersign issued. */
export const isAuthorityId = (text: string): boolean => /^(apr|dlg)_[0-9a-f]{32}$/.test(text)
